#include "rf/IR/ProgramPass.h"
#include "rf/Transforms/Passes.h"
#include "rf/Transforms/TensorBuilder.h"

namespace rf {
#define GEN_PASS_DEF_INSERTCHECKS
#include "rf/TransformsPasses.h.inc"

namespace {
using enum ElementwiseKind;

bool mayBeEmpty(DimAttr dim) { return dim.getSize().value_or(0) == 0; }

class CheckInserter {
public:
  explicit CheckInserter(func::FuncOp function)
      : function(function), b(function), origins(function) {}

  void run() {
    for (Operation *op : opsOf(function)) {
      b.moveTo(op);
      TypeSwitch<Operation *>(op).Case<GatherOp, ScatterOp, CombineOp>([&](auto op) { check(op); });
    }
  }

private:
  /// `tensor`, but `harmless` wherever an op over `space` does not use it: in `x // lengths`, the
  /// divisor of an empty sequence is never used.
  Value whereUsed(Value tensor, DimsRef space, double harmless) {
    Dims missing = subtract(space, dimsOf(tensor));
    if (llvm::none_of(missing, mayBeEmpty))
      return tensor;
    return b.where(b.isPositive(b.countValid(space, missing)), tensor, b.like(tensor, harmless));
  }

  /// Reduces `tensor` along the `unmasked` dims of an op over `space`, padding included. The other
  /// dims that decide which positions that op uses stay as axes.
  Value reduceWithPadding(ReduceMode mode, Value tensor, DimsRef space, DimsRef unmasked) {
    tensor = b.expandTo(tensor, llvm::filter_to_vector(space, [&](DimAttr dim) {
                          return mayBeEmpty(dim) || boundsAnother(dim, space);
                        }));
    return b.reduce(mode, tensor, unmasked, /*isUnmasked=*/true);
  }

  void checkRange(Value indices, DimsRef space, DimsRef dims, DimsRef unmasked = {}) {
    std::string origin = origins.describe(indices);
    auto extreme = [&](ReduceMode mode, double harmless) {
      Value value = indices;
      if (elementTypeOf(value).getIntOrFloatBitWidth() < 32)
        value = b.cast(value, b.getI32Type());
      value = unmasked.empty() ? whereUsed(value, space, harmless)
                               : reduceWithPadding(mode, value, space, unmasked);
      return b.cast(b.reduce(mode, value, dimsOf(value)), b.getI64Type());
    };
    Value lowest = extreme(ReduceMode::Min, 0), highest = extreme(ReduceMode::Max, -1);
    Value limit = b.countPadded(dims), isNegative = b.apply(Less, {lowest, b.like(lowest, 0)});
    Value isRight =
        b.apply(LogicalAnd, {b.apply(LogicalNot, isNegative), b.apply(Less, {highest, limit})});
    std::string middle = origin + " is out of range for " + describe(dims) + ", which has ";
    AssertOp::create(b, isRight, b.getStrArrayAttr({"index ", middle, " positions"}),
                     ValueRange{b.where(isNegative, lowest, highest), limit});
  }

  void check(GatherOp op) {
    if (op.getBounds() != GatherBounds::Checked)
      return;
    op.setBounds(GatherBounds::Unchecked);
    for (auto [indices, dim] : llvm::zip_equal(op.getIndices(), toDims(op.getAlong())))
      checkRange(indices, dimsOf(op), dim);
  }

  void check(ScatterOp op) {
    if (op.getUnchecked())
      return;
    op.setUnchecked(true);
    Dims space = spaceOf(op), unmasked;
    if (op.getUnmasked())
      unmasked = maskedDims(space, toDims(op.getOver()));
    checkRange(op.getIndices(), space, toDims(op.getInto()), unmasked);
  }

  void check(CombineOp op) {
    Type type = elementTypeOf(op);
    if (op.getUnchecked() || !isInt(type) || (op.getKind() != FloorDiv && op.getKind() != Mod))
      return;
    op.setUnchecked(true);
    if (auto known = dyn_cast_or_null<IntegerAttr>(getSplat(op.getRhs()));
        known && !known.getValue().zextOrTrunc(type.getIntOrFloatBitWidth()).isZero())
      return;
    Value divisor = whereUsed(b.cast(op.getRhs(), type), dimsOf(op), 1);
    Value isRight = b.reduce(ReduceMode::All, b.cast(divisor, b.getI1Type()), dimsOf(divisor));
    std::string message = "integer division by zero" + origins.describe(op.getRhs());
    AssertOp::create(b, isRight, b.getStrArrayAttr({message}), ValueRange());
  }

  func::FuncOp function;
  TensorBuilder b;
  InputOrigins origins;
};

struct InsertChecks final : ProgramPass<impl::InsertChecksBase<InsertChecks>> {
  void runOnProgram(func::FuncOp function) override { CheckInserter(function).run(); }
};
} // namespace
} // namespace rf
