#include "Verify.h"

#include "rf/IR/Blocks.h"
#include "rf/IR/DTypes.h"

using namespace mlir;

namespace rf {

static LogicalResult verifyCondition(Operation *op, Value condition) {
  if (isTensor(condition) && dimsOf(condition).empty() && isBool(elementTypeOf(condition)))
    return success();
  return op->emitOpError() << "needs an i1 without dims as its condition, not "
                           << condition.getType();
}

/// `others` can stand for the `carried` values. `role` is what messages call one of them.
static LogicalResult verifyCarried(Operation *op, ValueRange carried, ValueRange others,
                                   StringRef role) {
  if (carried.size() != others.size())
    return op->emitOpError() << "carries " << carried.size() << " values, but has " << others.size()
                             << " " << role << "s";
  auto fail = [&](size_t index) { return op->emitOpError() << role << " " << index; };
  for (const auto &[i, own, other] : llvm::enumerate(carried, others))
    if (isTensor(own) != isTensor(other))
      return fail(i) << " should be a " << (isTensor(own) ? "tensor" : "dim");

  for (const auto &[i, own, other] : llvm::enumerate(carried, others)) {
    if (!isTensor(own)) {
      Dims per = carryDims(tagOf(own).getPer(), carried, others);
      if (tagOf(own).isStatic())
        return op->emitOpError() << "cannot carry the static dim " << describe(tagOf(own));
      if (Dims extra = subtract(tagOf(other).getPer(), per); !extra.empty())
        return fail(i) << ", " << describe(tagOf(other)) << ", varies over " << describe(extra)
                       << ", unlike the carried " << describe(tagOf(own));
      if (int64_t size = tagOf(other).getSize().value_or(0); size < 0 || size > kMaxLength)
        return fail(i) << " has the size " << size << ", which is outside [0, 2^31)";
      if (unite({}, per).size() != per.size())
        return fail(i) << " would vary over one dim twice: " << describe(per);
      continue;
    }
    Dims dims = carryDims(dimsOf(own), carried, others);
    if (dims.size() != dimsOf(other).size() || !isSameSet(dims, dimsOf(other)))
      return fail(i) << " should have the dims " << describe(dims) << ", but has "
                     << describe(dimsOf(other));
    if (elementTypeOf(own) != elementTypeOf(other))
      return fail(i) << " should be " << elementTypeOf(own) << ", but is " << elementTypeOf(other);
  }
  return success();
}

static FailureOr<OperandRange> findYielded(Operation *op, Region &body) {
  if (body.front().empty() || !isa<YieldOp>(body.front().back()))
    return op->emitOpError("must end in an rf.yield");
  return body.front().back().getOperands();
}

LogicalResult WhileOp::verifyRegions() {
  FailureOr<OperandRange> yielded = findYielded(*this, getRegion());
  if (failed(yielded))
    return failure();
  if (yielded->empty())
    return emitOpError("must yield the next condition");
  ValueRange carried = getBody()->getArguments();
  if (!llvm::all_of(carried.getTypes(), llvm::IsaPred<TensorType, DimType>))
    return emitOpError("can only carry rf tensors and dims");
  for (auto [argument, result] : llvm::zip(carried, getResults()))
    if (carried.size() == getNumResults() && !isTensor(argument) && !isTensor(result) &&
        tagOf(argument).getPer() !=
            DimsRef(carryDims(tagOf(result).getPer(), getResults(), carried)))
      return emitOpError() << "needs " << describe(tagOf(result))
                           << " to vary over the same dims as " << describe(tagOf(argument));
  if (getSlotsAttr() && getSlotsAttr().size() != getNumResults())
    return emitOpError("needs one slot per result");
  return success(succeeded(verifyCondition(*this, getCondition())) &&
                 succeeded(verifyCondition(*this, getNextCondition())) &&
                 succeeded(verifyCarried(*this, carried, getInitial(), "initial value")) &&
                 succeeded(verifyCarried(*this, carried, getNext(), "yielded value")) &&
                 succeeded(verifyCarried(*this, carried, getResults(), "result")) &&
                 succeeded(verifyCarried(*this, getResults(), carried, "argument")));
}

LogicalResult IfOp::verifyRegions() {
  for (Region *body : getRegions())
    if (FailureOr<OperandRange> yielded = findYielded(*this, *body);
        failed(yielded) || failed(verifyCarried(*this, getResults(), *yielded, "yielded value")))
      return failure();
  return verifyCondition(*this, getCondition());
}

LogicalResult AppendOp::verify() {
  Dims along = toDims(getAlong()), into = toDims(getInto());
  if (along.empty() || along.size() > 2 || into.size() != 1)
    return emitOpError("needs one or two dims in 'along', and one in 'into'");
  Dims own(DimsRef(along).drop_front()), kept = subtract(dimsOf(getSource()), along[0]);
  if (failed(verifyAxesOf(*this, "append along", along[0], dimsOf(getSource()))) ||
      failed(verifyAxesOf(*this, "append along", own, dimsOf(getTail()))) ||
      failed(verifyDimValues(*this, into, getDims())) ||
      failed(verifyAddedDims(*this, kept, into)) ||
      failed(verifyResultType(*this, *this, elementTypeOf(getSource()))) ||
      failed(verifyResultType(*this, *this, elementTypeOf(getTail()))))
    return failure();
  if (Dims rest = subtract(dimsOf(getTail()), own); !isSameSet(rest, kept))
    return emitOpError() << "keeps " << describe(kept) << ", but its tail has " << describe(rest);
  if (Dims parents = intersect(unite(along, into), withAncestors(kept)); !parents.empty())
    return emitOpError() << "cannot append along " << describe(parents[0])
                         << ", over which other lengths vary";
  return success();
}

} // namespace rf
