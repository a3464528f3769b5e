#include "Verify.h"

namespace rf {

LogicalResult GatherOp::verify() {
  Dims along = toDims(getAlong());
  if (failed(verifyAxesOf(*this, "gather along", along, dimsOf(getSource()))))
    return failure();
  if (along.empty() || along.size() != getIndices().size())
    return emitOpError() << "has " << getIndices().size() << " index tensors for "
                         << describe(along);
  for (Value indices : getIndices())
    if (failed(verifyIntegers(*this, "indices", indices)))
      return failure();
  Dims expected = unite(subtract(dimsOf(getSource()), along), uniteDims(getIndices()));
  return success(succeeded(verifyResultDims(*this, *this, expected)) &&
                 succeeded(verifyResultType(*this, *this, elementTypeOf(getSource()))));
}

/// Checks what scatter and bucketize share, and gives the dims of the buckets.
template <typename Op>
static FailureOr<Dims> verifyBuckets(Op op, DimsRef space) {
  Dims over = toDims(op.getOver()), into = toDims(op.getInto());
  if (failed(verifyIntegers(op, "indices", op.getIndices())) ||
      failed(verifyAxesOf(op, "scatter over", over, space)) ||
      failed(verifyDimValues(op, into, op.getDims())))
    return failure();
  if (into.empty())
    return op.emitOpError("needs a dim to scatter into");
  Dims kept = subtract(space, over);
  if (Dims clash = intersect(into, kept); !clash.empty())
    return op.emitOpError() << "cannot scatter into " << describe(clash[0])
                            << ": the result already has the dims " << describe(kept);
  if (space.size() > kMaxRank || kept.size() + into.size() >= kMaxRank)
    return op.emitOpError() << "runs over more dims than the limit of " << kMaxRank;
  return unite(kept, into);
}

LogicalResult ScatterOp::verify() {
  FailureOr<Dims> buckets = verifyBuckets(*this, spaceOf(*this));
  if (failed(buckets) || failed(verifyResultDims(*this, *this, *buckets)) ||
      failed(verifyBroadcastsTo(*this, "fill", getFill(), *this)))
    return failure();
  return verifyResultType(
      *this, *this,
      inferScatterType(getMode(), elementTypeOf(getSource()), elementTypeOf(getIndices())));
}

LogicalResult BucketizeOp::verify() {
  FailureOr<Dims> buckets = verifyBuckets(*this, dimsOf(getIndices()));
  if (failed(buckets))
    return failure();
  DimAttr members = tagOf(getMembers());
  if (members.getPer() != DimsRef(*buckets))
    return emitOpError() << "has the buckets " << describe(*buckets) << ", but "
                         << describe(members) << " varies over " << describe(members.getPer());
  if (getPositions().size() != getOver().size())
    return emitOpError() << "has " << getPositions().size() << " tensors of positions for "
                         << describe(toDims(getOver()));
  for (Value positions : getPositions())
    if (failed(verifyResultDims(*this, positions, unite(*buckets, members))) ||
        failed(verifyResultType(*this, positions, IntegerType::get(getContext(), 32))))
      return failure();
  if (getSlotsAttr() && getSlotsAttr().size() != getNumResults())
    return emitOpError("needs one slot per result");
  return success();
}

} // namespace rf
