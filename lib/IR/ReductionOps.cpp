#include "Verify.h"

namespace rf {

static LogicalResult verifyReduces(Operation *op, ArrayAttr over) {
  DimsRef source = dimsOf(op->getOperand(0));
  Dims axes = toDims(over);
  return success(succeeded(verifyAxesOf(op, "reduce over", axes, source)) &&
                 succeeded(verifyResultDims(op, op->getResult(0), subtract(source, axes))));
}

static LogicalResult verifyFloats(Operation *op) {
  Type type = elementTypeOf(op->getOperand(0));
  if (!isFloat(type))
    return op->emitOpError() << "needs floats, not " << dtypeName(type);
  return verifyResultType(op, op->getResult(0), type);
}

LogicalResult ReduceOp::verify() {
  if (failed(verifyReduces(*this, getOver())))
    return failure();
  return verifyResultType(*this, *this, inferReduceType(getMode(), elementTypeOf(getSource())));
}

LogicalResult MomentsOp::verify() {
  return success(succeeded(verifyReduces(*this, getOver())) && succeeded(verifyFloats(*this)) &&
                 succeeded(verifyBroadcastsTo(*this, "correction", getCorrection(), getMean())));
}

LogicalResult SoftmaxOp::verify() {
  return success(
      succeeded(verifyAxesOf(*this, "normalize over", toDims(getOver()), dimsOf(getSource()))) &&
      succeeded(verifyFloats(*this)));
}

LogicalResult CumsumOp::verify() {
  if (isBool(elementTypeOf(getSource())))
    return emitOpError("needs numbers, not bool");
  if (getSlotsAttr() && failed(verifyCount(*this, "slots", getSlotsAttr().size(), 1)))
    return failure();
  if (getOver().size() != 1)
    return emitOpError() << "sums over one dim, not " << describe(toDims(getOver()));
  return verifyAxesOf(*this, "sum over", toDims(getOver()), dimsOf(getSource()));
}

} // namespace rf
