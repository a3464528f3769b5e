#include "Verify.h"

namespace rf {

LogicalResult AssertOp::verify() {
  if (!isBool(elementTypeOf(getCondition())) || !uniteDims(getOperands()).empty() ||
      !llvm::all_of(getValues(), [](Value value) { return elementTypeOf(value).isInteger(64); }))
    return emitOpError("needs an i1 condition and i64 values, all without dims");
  if (getValues().size() > 2 || getMessage().size() != getValues().size() + 1)
    return emitOpError("needs at most two values, and one more string than values");
  return success();
}

LogicalResult KernelOp::verifyRegions() {
  auto yield = getBody()->empty() ? YieldOp() : dyn_cast<YieldOp>(getBody()->back());
  if (!yield || yield.getValues().getTypes() != getResultTypes())
    return emitOpError("must end in an rf.yield of its result types");
  DenseSet<Value> seen;
  for (Value value : yield.getValues())
    if (!value.getDefiningOp<KeepOp>() || value.getParentBlock() != getBody() ||
        !seen.insert(value).second)
      return emitOpError("must yield distinct results of its own rf.keep ops");
  if (getSlotsAttr() && getSlotsAttr().size() != getNumResults())
    return emitOpError("needs one slot per result");

  Dims parallel = toDims(getParallel());
  for (Operation &op : getBody()->without_terminator()) {
    if (!isInlined(&op) && !isStored(&op))
      return op.emitOpError("cannot be part of a kernel");
    if (isStored(&op) &&
        failed(verifyAxesOf(&op, "run in parallel over", parallel, dimsOf(op.getResult(0)))))
      return failure();
  }
  return success();
}

} // namespace rf
