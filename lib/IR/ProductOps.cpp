#include "Verify.h"
#include "rf/IR/Precision.h"

namespace rf {

/// `wide` is the result's type if the operands may be narrower than it, and else null.
static LogicalResult verifyProduct(Operation *op, DimsRef over, Type wide) {
  Type type = elementTypeOf(op->getOperand(0)), other = elementTypeOf(op->getOperand(1));
  if (wide && (type != other || elementTypeOf(op->getResult(0)) == wide))
    type = wide;
  else if (type != other || isBool(type))
    return op->emitOpError() << "needs numbers of one type, not " << dtypeName(type) << " and "
                             << dtypeName(other);
  for (Value operand : op->getOperands().take_front(2))
    if (failed(verifyAxesOf(op, "sum over", over, dimsOf(operand))))
      return failure();
  Dims space = uniteDims(op->getOperands());
  if (space.size() > kMaxRank)
    return op->emitOpError() << "runs over more dims than the limit of " << kMaxRank;
  return success(succeeded(verifyResultDims(op, op->getResult(0), subtract(space, over))) &&
                 succeeded(verifyResultType(op, op->getResult(0), type)));
}

LogicalResult MatmulOp::verify() {
  return verifyProduct(*this, toDims(getOver()),
                       findWideSum(elementTypeOf(getLhs()), elementTypeOf(getRhs())));
}

LogicalResult AttentionOp::verify() {
  if (!isFloat(elementTypeOf(getScores())))
    return emitOpError() << "needs floats, not " << dtypeName(elementTypeOf(getScores()));
  if (getOver().size() != 1)
    return emitOpError() << "attends over one dim, not " << describe(toDims(getOver()));
  if (Value factors = getFactors();
      factors && (elementTypeOf(factors) != elementTypeOf(getScores()) ||
                  !isSubset(dimsOf(factors), dimsOf(getScores()))))
    return emitOpError("needs factors with the element type of the scores, and only dims of them");
  Type values = elementTypeOf(getValues()), wide = findWideSum(values, values);
  return verifyProduct(*this, toDims(getOver()),
                       wide == elementTypeOf(getScores()) ? wide : Type());
}

} // namespace rf
