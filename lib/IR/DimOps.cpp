#include "Verify.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace rf {

LogicalResult StaticDimOp::verify() {
  if (!tagOf(*this).isStatic())
    return emitOpError() << "needs a static dim, but " << describe(tagOf(*this)) << " is dynamic";
  return success();
}

OpFoldResult DeriveDimOp::getLhs() {
  return getLhsConstant() ? OpFoldResult(getLhsConstantAttr()) : getDims().front();
}

OpFoldResult DeriveDimOp::getRhs() {
  return getRhsConstant() ? OpFoldResult(getRhsConstantAttr()) : getDims().back();
}

static std::optional<int64_t> staticSize(OpFoldResult side) {
  auto value = dyn_cast<Value>(side);
  return value ? tagOf(value).getSize() : getConstantIntValue(side);
}

LogicalResult DeriveDimOp::verify() {
  size_t constants = (getLhsConstant() ? 1 : 0) + (getRhsConstant() ? 1 : 0);
  if (getDims().empty() || getDims().size() + constants != 2)
    return emitOpError("needs two operands, of which at most one is an integer");
  DimAttr result = tagOf(*this);
  std::optional<int64_t> lhs = staticSize(getLhs()), rhs = staticSize(getRhs());
  std::optional<int64_t> size = lhs && rhs ? applyDerivation(getKind(), *lhs, *rhs) : std::nullopt;
  if (rhs == 0 && !applyDerivation(getKind(), 1, 0))
    return emitOpError() << "divides by 0 to get " << describe(result);
  if (lhs && rhs && !size)
    return emitOpError() << "overflows in the size of " << describe(result);
  if (size && size != result.getSize())
    return emitOpError() << "should give " << describe(result) << " the static size " << *size;
  if (!size && result.isStatic())
    return emitOpError() << "has a dynamic operand, so " << describe(result) << " cannot be static";

  Dims per;
  for (Value dim : getDims())
    per = unite(per, tagOf(dim).getPer());
  if (!isSameSet(per, result.getPer()))
    return emitOpError() << "gives lengths over " << describe(per) << ", but " << describe(result)
                         << " varies over " << describe(result.getPer());
  if (getFromAttr() && !llvm::is_contained(llvm::map_range(getDims(), tagOf), getFromAttr()))
    return emitOpError() << "has no operand " << describe(getFromAttr()) << " to represent it";
  return success();
}

LogicalResult BindDimOp::verify() {
  DimAttr result = tagOf(*this);
  if (result.isStatic())
    return emitOpError() << "cannot bind the static dim " << describe(result);
  if (!isSameSet(dimsOf(getLengths()), result.getPer()))
    return emitOpError() << "has lengths over " << describe(dimsOf(getLengths())) << ", but "
                         << describe(result) << " varies over " << describe(result.getPer());
  return verifyIntegers(*this, "lengths", getLengths());
}

LogicalResult DimSizeOp::verify() {
  return success(succeeded(verifyIntegers(*this, "result", *this)) &&
                 succeeded(verifyResultDims(*this, *this, tagOf(getDim()).getPer())));
}

LogicalResult DimExtentOp::verify() {
  return success(succeeded(verifyIntegers(*this, "result", *this)) &&
                 succeeded(verifyResultDims(*this, *this, {})));
}

template <typename Op>
static LogicalResult verifyShapeQuery(Op op, Type elementType, bool isMasked) {
  Dims shape = toDims(op.getShape()), per;
  if (failed(verifyDimValues(op, shape, op.getDims())))
    return failure();
  if (isMasked)
    for (DimAttr dim : shape)
      per = unite(per, dim.getPer());
  return success(succeeded(verifyResultDims(op, op, subtract(per, shape))) &&
                 succeeded(verifyResultType(op, op, elementType)));
}

LogicalResult NumElementsOp::verify() {
  return verifyShapeQuery(*this, IntegerType::get(getContext(), 64), !getUnmasked());
}

LogicalResult MaskedFractionOp::verify() {
  return verifyShapeQuery(*this, Float32Type::get(getContext()), /*isMasked=*/true);
}

} // namespace rf
