#include "Masks.h"

#include "rf/IR/DTypes.h"

namespace rf {

static Value skipCopies(Value tensor) {
  while (isa_and_nonnull<TransposeOp, ExpandDimsOp, WatchOp, StopGradientOp, ScaledGradientOp>(
      tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

DimAttr matchMask(Value tensor) {
  auto compare = skipCopies(tensor).getDefiningOp<CompareOp>();
  if (!compare || compare.getKind() != ElementwiseKind::Less)
    return {};
  auto iota = compare.getLhs().getDefiningOp<IotaOp>();
  auto holdsAnyLength = [](Value v) {
    return isInt(elementTypeOf(v)) && elementTypeOf(v).getIntOrFloatBitWidth() >= 32;
  };
  if (!iota || !holdsAnyLength(iota) || !holdsAnyLength(compare.getRhs()))
    return {};
  DimAttr dim = dimsOf(iota)[0];
  if (auto size = compare.getRhs().getDefiningOp<DimSizeOp>(); size && tagOf(size.getDim()) == dim)
    return dim;
  // The tensor that a dim is bound to has its lengths too, unless it has padding itself.
  auto bind = dim.isStatic() ? BindDimOp() : iota.getDims()[0].getDefiningOp<BindDimOp>();
  bool areLengths = bind && bind.getLengths() == compare.getRhs() &&
                    maskedDims(dim.getPer(), dim.getPer()).empty();
  return areLengths ? dim : DimAttr();
}

/// The dims in whose padding a condition is known to be false.
static Dims findMasks(Value condition, unsigned depth = 0) {
  if (DimAttr dim = matchMask(condition))
    return {dim};
  auto both = skipCopies(condition).getDefiningOp<CombineOp>();
  if (!both || both.getKind() != ElementwiseKind::LogicalAnd || depth == 4)
    return {};
  return unite(findMasks(both.getLhs(), depth + 1), findMasks(both.getRhs(), depth + 1));
}

/// Whether `given` is sure to become `wanted` when it is cast to that type.
static bool castsTo(TypedAttr given, TypedAttr wanted) {
  auto isZero = [](TypedAttr number) {
    return number == Builder(number.getContext()).getZeroAttr(number.getType());
  };
  auto lhs = dyn_cast<FloatAttr>(given), rhs = dyn_cast<FloatAttr>(wanted);
  return given == wanted || (isZero(given) && isZero(wanted)) ||
         (lhs && rhs && lhs.getValueAsDouble() == rhs.getValueAsDouble());
}

bool isMaskedWith(Value tensor, DimsRef dims, TypedAttr fill) {
  auto where = skipCopies(tensor).getDefiningOp<WhereOp>();
  TypedAttr given = where ? getSplat(where.getOnFalse()) : TypedAttr();
  return given && fill && castsTo(given, fill) && isSubset(dims, findMasks(where.getCondition()));
}

} // namespace rf
