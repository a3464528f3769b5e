#include "rf/Transforms/ViewBuilder.h"

#include "Masks.h"

namespace rf {
using Kind = ElementwiseKind;

Value ViewBuilder::index(Value integers) {
  if (std::optional<int64_t> value = getIntegerSplat(integers))
    return index(*value);
  if (auto op = integers.getDefiningOp<DimExtentOp>(); op && elementTypeOf(op).isInteger(32))
    return extent(tagOf(op.getDim()));
  return cast(integers, getI64Type());
}

Value ViewBuilder::end(DimAttr dim, DimsRef space, bool isUnmasked) {
  return !isUnmasked && isBoundedByLengths(dim, space) ? size(dim) : extent(dim);
}

/// The result of `kind` on two constants, if they are.
static std::optional<int64_t> fold(DeriveKind kind, Value lhs, Value rhs) {
  std::optional<int64_t> a = getIntegerSplat(lhs), b = getIntegerSplat(rhs);
  return a && b ? applyDerivation(kind, *a, *b) : std::nullopt;
}

Value ViewBuilder::plus(Value lhs, Value rhs) {
  if (std::optional<int64_t> sum = fold(DeriveKind::Add, lhs, rhs))
    return index(*sum);
  return getIntegerSplat(lhs) == 0 ? rhs : getIntegerSplat(rhs) == 0 ? lhs : add(lhs, rhs);
}

Value ViewBuilder::minus(Value lhs, Value rhs) {
  if (std::optional<int64_t> difference = fold(DeriveKind::Sub, lhs, rhs))
    return index(*difference);
  return getIntegerSplat(rhs) == 0 ? lhs : sub(lhs, rhs);
}

Value ViewBuilder::times(Value lhs, Value rhs) {
  if (std::optional<int64_t> product = fold(DeriveKind::Mul, lhs, rhs))
    return index(*product);
  if (getIntegerSplat(lhs) == 0)
    return lhs;
  return getIntegerSplat(lhs) == 1 ? rhs : getIntegerSplat(rhs) == 1 ? lhs : mul(lhs, rhs);
}

Value ViewBuilder::divide(Kind kind, Value lhs, Value rhs) {
  Value result = apply(kind, {lhs, rhs});
  result.getDefiningOp<CombineOp>().setUnchecked(true);
  return result;
}

Value ViewBuilder::quotient(Value lhs, Value rhs) {
  if (std::optional<int64_t> whole = fold(DeriveKind::FloorDiv, lhs, rhs))
    return index(*whole);
  return getIntegerSplat(rhs) == 1 ? lhs : divide(Kind::FloorDiv, lhs, rhs);
}

Value ViewBuilder::remainder(Value lhs, Value rhs) {
  std::optional<int64_t> dividend = getIntegerSplat(lhs), divisor = getIntegerSplat(rhs);
  if (dividend && divisor && *divisor > 0)
    return index(llvm::mod(*dividend, *divisor));
  return divide(Kind::Mod, lhs, rhs);
}

Value ViewBuilder::flatten(ValueRange indices, DimsRef dims) {
  Value flat = index(0);
  for (auto [at, dim] : llvm::zip_equal(indices, dims))
    flat = plus(times(flat, extent(dim)), at);
  return flat;
}

SmallVector<Value> ViewBuilder::unflatten(Value flat, DimsRef dims) {
  SmallVector<Value> indices(dims.size());
  Value inner = index(1);
  for (size_t i = dims.size(); i-- > 0;) {
    indices[i] = quotient(flat, inner);
    if (i > 0)
      indices[i] = remainder(indices[i], extent(dims[i]));
    inner = times(inner, extent(dims[i]));
  }
  return indices;
}

bool ViewBuilder::needsPadding(Value source, DimsRef along, bool isUnmasked, Value fill) {
  Dims masked = maskedDims(dimsOf(source), along);
  TypedAttr value = fill ? getSplat(fill) : getZeroAttr(elementTypeOf(source));
  return isUnmasked && !masked.empty() && !isMaskedWith(source, masked, value);
}

Value ViewBuilder::isInside(DimsRef space, ValueRange indices, DimsRef along, bool isUnmasked) {
  Value inside = constant(getBoolAttr(true));
  // Where one index decides which length applies, a gather has to look that up.
  if (!isUnmasked && llvm::any_of(along, [&](DimAttr dim) { return boundsAnother(dim, space); }))
    return gather(expandTo(inside, space), indices, along, GatherBounds::Unchecked);
  for (auto [at, dim] : llvm::zip_equal(indices, along))
    for (Value test : {apply(Kind::LessEqual, {index(0), at}),
                       apply(Kind::Less, {at, end(dim, space, isUnmasked)})})
      inside = getSplat(inside) ? test : apply(Kind::LogicalAnd, {inside, test});
  return inside;
}

Value ViewBuilder::read(Value source, ValueRange indices, DimsRef along, bool isUnmasked,
                        Value fill) {
  isUnmasked = needsPadding(source, along, isUnmasked, fill);
  Value view =
      gather(source, indices, along, isUnmasked ? GatherBounds::Unmasked : GatherBounds::Unchecked);
  if (!fill || getSplat(fill) == getZeroAttr(elementTypeOf(fill)))
    return view;
  return where(isInside(dimsOf(source), indices, along, isUnmasked), view, fill);
}

Value ViewBuilder::reshape(Value source, DimsRef along, DimsRef into, bool isUnmasked) {
  if (along == into && (isUnmasked || maskedDims(dimsOf(source), along).empty()))
    return source;
  Value flat =
      flatten(llvm::map_to_vector(into, [&](DimAttr dim) { return positions(dim); }), into);
  if (along.empty())
    return where(apply(Kind::Less, {flat, index(1)}), source, like(source, 0));
  return read(source, unflatten(flat, along), along, isUnmasked);
}

} // namespace rf
