#include "Verify.h"

namespace rf {

LogicalResult RandomOp::verify() {
  Type element = elementTypeOf(*this), word = IntegerType::get(getContext(), 64);
  bool isUniform = getDistribution() == Distribution::Uniform;
  if (!isFloat(element) && !(isUniform && isInt(element)))
    return emitOpError() << "cannot draw " << dtypeName(element) << " from a "
                         << stringifyEnum(getDistribution()) << " distribution";
  if (failed(verifyDimValues(*this, toDims(getShape()), getDims())) ||
      failed(verifyResultDims(*this, *this, toDims(getShape()))))
    return failure();
  auto verifyOperand = [&](StringRef role, Value operand, Type expected) -> LogicalResult {
    if (elementTypeOf(operand) != expected)
      return emitOpError() << "needs a " << role << " of " << dtypeName(expected) << ", not "
                           << dtypeName(elementTypeOf(operand));
    return verifyBroadcastsTo(*this, role, operand, *this);
  };
  for (Value parameter : {getFirst(), getSecond()})
    if (failed(verifyOperand("parameter", parameter, isFloat(element) ? element : word)))
      return failure();
  if (std::optional<ArrayRef<double>> within = getWithin();
      within && (isUniform || within->size() != 2 || !(within->front() < within->back())))
    return emitOpError("takes 'within' only for a normal distribution, as two ascending numbers");
  return verifyOperand("key", getKey(), word);
}

} // namespace rf
