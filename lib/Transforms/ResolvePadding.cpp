#include "Densifier.h"
#include "rf/IR/ProgramPass.h"
#include "rf/Transforms/Passes.h"

namespace rf {
#define GEN_PASS_DEF_RESOLVEPADDING
#include "rf/TransformsPasses.h.inc"

namespace {

Value skipCopies(Value tensor) {
  while (isa_and_nonnull<TransposeOp, ExpandDimsOp>(tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

/// The dim whose sequence mask `iota < lengths` this is, or null.
DimAttr matchMask(Value tensor) {
  auto compare = skipCopies(tensor).getDefiningOp<CompareOp>();
  if (!compare || compare.getKind() != ElementwiseKind::Less)
    return {};
  auto iota = compare.getLhs().getDefiningOp<IotaOp>();
  auto size = compare.getRhs().getDefiningOp<DimSizeOp>();
  auto holdsAnyLength = [](Value v) {
    return isInt(elementTypeOf(v)) && elementTypeOf(v).getIntOrFloatBitWidth() >= 32;
  };
  if (!iota || !size || dimsOf(iota)[0] != tagOf(size.getDim()) || !holdsAnyLength(iota) ||
      !holdsAnyLength(size))
    return {};
  return tagOf(size.getDim());
}

/// The dims in whose padding a condition is known to be false.
Dims findMasks(Value condition, unsigned depth = 0) {
  if (DimAttr dim = matchMask(condition))
    return {dim};
  auto both = skipCopies(condition).getDefiningOp<CombineOp>();
  if (!both || both.getKind() != ElementwiseKind::LogicalAnd || depth == 4)
    return {};
  return unite(findMasks(both.getLhs(), depth + 1), findMasks(both.getRhs(), depth + 1));
}

/// Whether the padding that a reduction reads is known to hold its neutral element.
bool readsNeutralPadding(Operation *op, DimsRef dense) {
  auto reduce = dyn_cast<ReduceOp>(op);
  auto where = reduce ? skipCopies(reduce.getSource()).getDefiningOp<WhereOp>() : WhereOp();
  TypedAttr fill = where ? getSplat(where.getOnFalse()) : TypedAttr();
  return fill && fill == getNeutralElement(reduce.getMode(), elementTypeOf(where)) &&
         isSubset(dense, findMasks(where.getCondition()));
}

/// The dims whose padding an unmasked op fills with data, where a masked one would leave 0.
Dims filledDims(Operation *op) {
  auto scatter = dyn_cast<ScatterOp>(op);
  if (!scatter || scatter.getMode() == ReduceMode::Sum)
    return {};
  return llvm::filter_to_vector<6>(toDims(scatter.getInto()), [&](DimAttr dim) {
    return isBoundedByLengths(dim, dimsOf(scatter));
  });
}

template <typename Op>
void resolve(Op op, DimsRef space, Densifier &densifier) {
  if (!op.getUnmasked())
    return;
  op.setUnmasked(false);
  Dims read = maskedDims(space, toDims(op.getOver()));
  if (readsNeutralPadding(op, read))
    return;
  if (!read.empty())
    emitRemark(op.getLoc()) << "this reads the padding of " << describe(read)
                            << ", so that padding is computed";
  if (Dims dense = unite(read, filledDims(op)); !dense.empty())
    densifier.runOnPadding(op, dense);
}

bool isTrue(Value tensor) {
  auto value = dyn_cast_or_null<BoolAttr>(getSplat(tensor));
  return value && value.getValue();
}

/// What an op simplifies to now that every position is valid, or null.
Value foldMask(Operation *op, TensorBuilder &b) {
  if (auto compare = dyn_cast<CompareOp>(op); compare && matchMask(compare))
    return b.constant(b.getBoolAttr(true));
  if (auto where = dyn_cast<WhereOp>(op); where && isTrue(where.getCondition()))
    return where.getOnTrue();
  if (auto both = dyn_cast<CombineOp>(op); both && both.getKind() == ElementwiseKind::LogicalAnd)
    for (unsigned side : {0, 1})
      if (isTrue(both.getOperand(side)))
        return both.getOperand(1 - side);
  return {};
}

struct ResolvePadding final : ProgramPass<impl::ResolvePaddingBase<ResolvePadding>> {
  void runOnProgram(func::FuncOp function) override {
    for (auto bucketize : function.getOps<BucketizeOp>())
      for (Operation &op : function.front())
        if (DimAttr members = tagOf(bucketize.getMembers());
            op.hasAttr("unmasked") && llvm::is_contained(uniteDims(op.getOperands()), members)) {
          op.emitOpError() << "cannot read the padding of " << describe(members)
                           << ", which rf.bucketize binds";
          return signalPassFailure();
        }
    TensorBuilder b(function);
    Densifier densifier(b);
    for (Operation &op : llvm::make_early_inc_range(function.front()))
      TypeSwitch<Operation *>(&op)
          .Case<ReduceOp, MomentsOp, SoftmaxOp>(
              [&](auto op) { resolve(op, dimsOf(op.getSource()), densifier); })
          .Case([&](ScatterOp op) { resolve(op, spaceOf(op), densifier); });
    for (Operation &op : llvm::make_early_inc_range(function.front())) {
      b.moveTo(&op);
      if (Value simpler = foldMask(&op, b))
        b.replace(op.getResult(0), simpler);
    }
    eraseDeadOps(function);
  }
};
} // namespace
} // namespace rf
