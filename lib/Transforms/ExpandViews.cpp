#include "rf/IR/ProgramPass.h"
#include "rf/Transforms/Passes.h"
#include "rf/Transforms/ViewBuilder.h"

namespace rf {
#define GEN_PASS_DEF_EXPANDVIEWS
#include "rf/TransformsPasses.h.inc"

using Kind = ElementwiseKind;

void expand(ViewBuilder &b, ReshapeOp op) {
  b.replace(
      op, b.reshape(op.getSource(), toDims(op.getAlong()), toDims(op.getInto()), op.getUnmasked()));
}

void expand(ViewBuilder &b, SliceOp op) {
  Value index =
      b.times(b.positions(toDims(op.getInto())[0]), b.index(static_cast<int64_t>(op.getStep())));
  if (Value start = op.getStart())
    index = b.plus(index, b.index(start));
  b.replace(op, b.read(op.getSource(), index, toDims(op.getAlong()), op.getUnmasked()));
}

/// The position that stands for `index` in a mode other than `constant`. For an empty sequence it
/// is outside, whatever it is.
static Value moveInside(ViewBuilder &b, PadMode mode, Value index, Value length) {
  Value one = b.index(1), last = b.minus(length, one);
  if (mode == PadMode::Replicate)
    return b.apply(Kind::Minimum, {b.apply(Kind::Relu, index), last});
  if (mode == PadMode::Circular)
    return b.remainder(index, b.apply(Kind::Maximum, {length, one}));
  Value period = b.apply(Kind::Maximum, {b.times(last, b.index(2)), one});
  Value phase = b.remainder(index, period);
  return b.apply(Kind::Minimum, {phase, b.minus(period, phase)});
}

void expand(ViewBuilder &b, PadOp op) {
  Dims along = toDims(op.getAlong());
  SmallVector<Value> indices;
  for (auto [dim, into, left] : llvm::zip_equal(along, toDims(op.getInto()), op.getLeft())) {
    Value index = b.minus(b.positions(into), b.index(left));
    if (op.getMode() != PadMode::Constant)
      index =
          moveInside(b, op.getMode(), index, b.end(dim, dimsOf(op.getSource()), op.getUnmasked()));
    indices.push_back(index);
  }
  b.replace(op, b.read(op.getSource(), indices, along, op.getUnmasked(), op.getFill()));
}

/// At each position, the first of `parts` whose end lies beyond it, else the last.
static Value selectPart(ViewBuilder &b, Value position, ValueRange parts, ValueRange ends) {
  Value result = parts.back();
  for (size_t i = parts.size() - 1; i-- > 0;)
    result = b.where(b.apply(Kind::Less, {position, ends[i]}), parts[i], result);
  return result;
}

void expand(ViewBuilder &b, ConcatOp op) {
  DimAttr into = toDims(op.getInto())[0];
  Dims kept = subtract(dimsOf(op), into);
  Value position = b.positions(into), start = b.index(0);
  SmallVector<Value> parts, ends;
  for (auto [source, dim] : llvm::zip_equal(op.getSources(), toDims(op.getAlong()))) {
    Value part = b.read(source, b.minus(position, start), dim, op.getUnmasked());
    parts.push_back(part);
    ends.push_back(start = b.plus(start, b.end(dim, kept, op.getUnmasked())));
  }
  // The last source does not end by itself if it lacks a dim that its lengths vary over.
  DimAttr last = toDims(op.getAlong()).back();
  if (!op.getUnmasked() && isBoundedByLengths(last, kept) &&
      !isBoundedByLengths(last, dimsOf(op.getSources().back())))
    parts.push_back(b.like(op, 0));
  b.replace(op, selectPart(b, position, parts, ends));
}

void expand(ViewBuilder &b, StackOp op) {
  auto ends = llvm::map_to_vector(llvm::seq<int64_t>(1, static_cast<int64_t>(op.getNumOperands())),
                                  [&](int64_t end) { return b.index(end); });
  b.replace(op, selectPart(b, b.positions(toDims(op.getInto())[0]), op.getSources(), ends));
}

namespace {
struct ExpandViews final : ProgramPass<impl::ExpandViewsBase<ExpandViews>> {
  void runOnProgram(func::FuncOp function) override {
    ViewBuilder b(function);
    for (Operation *op : opsOf(function)) {
      b.moveTo(op);
      TypeSwitch<Operation *>(op)
          .Case<ReshapeOp, SliceOp, PadOp, ConcatOp, StackOp, WindowOp, ConvOp, PoolOp, StftOp,
                MaskedSelectOp, MaskedScatterOp>([&](auto op) { expand(b, op); });
    }
    eraseDeadOps(function);
  }
};
} // namespace
} // namespace rf
