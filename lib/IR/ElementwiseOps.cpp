#include "Verify.h"

namespace rf {

LogicalResult ConstantOp::verify() {
  if (!isa<IntegerAttr, FloatAttr, DenseIntOrFPElementsAttr>(getValue()))
    return emitOpError("needs a number or dense elements");
  auto shaped = dyn_cast<ShapedType>(getValue().getType());
  ArrayRef<int64_t> shape = shaped ? shaped.getShape() : ArrayRef<int64_t>();
  DimsRef dims = dimsOf(*this);
  if (shape.size() != dims.size())
    return emitOpError() << "has a value of rank " << shape.size() << " for the dims "
                         << describe(dims);
  for (auto [dim, size] : llvm::zip_equal(dims, shape))
    if (dim.getSize() != size)
      return emitOpError() << "has " << size << " values along " << describe(dim)
                           << ", which is not a static dim of that size";
  return verifyResultType(*this, *this, shaped ? shaped.getElementType() : getValue().getType());
}

LogicalResult IotaOp::verify() {
  if (dimsOf(*this).size() != 1)
    return emitOpError() << "counts along one dim, but its result has " << describe(dimsOf(*this));
  if (isBool(elementTypeOf(*this)))
    return emitOpError("cannot count in i1");
  return verifyDimValues(*this, dimsOf(*this), getDims());
}

static LogicalResult verifyElementwise(ElementwiseOp op, KindFamily family) {
  if (auto error = lookupKind(family, stringifyEnum(op.getKind())).takeError())
    return op.emitOpError(llvm::toString(std::move(error)));
  Value result = op->getResult(0);
  if (failed(verifyResultDims(op, result, uniteDims(op->getOperands()))))
    return failure();
  if (op.getKind() == ElementwiseKind::Cast)
    return success();
  llvm::Expected<ElementwiseTypes> types = inferElementwiseTypes(op.getKind(), op->getOperands());
  return types ? verifyResultType(op, result, types->result)
               : verifyResultType(op, result, types.takeError());
}

LogicalResult CombineOp::verify() { return verifyElementwise(*this, KindFamily::Combine); }
LogicalResult CompareOp::verify() { return verifyElementwise(*this, KindFamily::Compare); }
LogicalResult ActivationOp::verify() { return verifyElementwise(*this, KindFamily::Activation); }
LogicalResult WhereOp::verify() { return verifyElementwise(*this, KindFamily::Other); }
LogicalResult ClipOp::verify() { return verifyElementwise(*this, KindFamily::Other); }
LogicalResult CastOp::verify() { return verifyElementwise(*this, KindFamily::Other); }

/// The op's result is its first operand with the `added` dims.
static LogicalResult verifyCopy(Operation *op, DimsRef added = {}) {
  Value source = op->getOperand(0), result = op->getResult(0);
  return success(succeeded(verifyResultDims(op, result, unite(dimsOf(source), added))) &&
                 succeeded(verifyResultType(op, result, elementTypeOf(source))));
}

LogicalResult ExpandDimsOp::verify() {
  Dims added = toDims(getBy());
  if (Dims present = intersect(added, dimsOf(getSource())); !present.empty())
    return emitOpError() << "cannot add " << describe(present[0]) << ": the source has dims "
                         << describe(dimsOf(getSource()));
  return success(succeeded(verifyDimValues(*this, added, getDims())) &&
                 succeeded(verifyCopy(*this, added)));
}

LogicalResult TransposeOp::verify() { return verifyCopy(*this); }

LogicalResult KeepOp::verify() {
  if (!isa<KernelOp>((*this)->getParentOp()))
    return emitOpError("must be in an rf.kernel");
  return verifyCopy(*this);
}

} // namespace rf
