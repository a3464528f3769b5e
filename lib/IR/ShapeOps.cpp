#include "Verify.h"

namespace rf {

static bool areStatic(DimsRef dims) { return llvm::all_of(dims, std::mem_fn(&DimAttr::isStatic)); }

static uint64_t countPositions(DimsRef dims) {
  uint64_t count = 1;
  for (DimAttr dim : dims)
    count = llvm::SaturatingMultiply<uint64_t>(count, dim.getSize().value_or(0));
  return count;
}

/// `offset`, if given, holds integers over the dims that `op` leaves alone.
template <typename Op>
static LogicalResult verifyOffset(Op op, StringRef role, Value offset) {
  if (!offset)
    return success();
  Dims kept = subtract(dimsOf(op.getSource()), toDims(op.getAlong()));
  if (Dims extra = subtract(dimsOf(offset), kept); !extra.empty())
    return op.emitOpError() << "has a " << role << " over " << describe(extra)
                            << ", but keeps only " << describe(kept);
  return verifyIntegers(op, role, offset);
}

static LogicalResult verifySources(Operation *op, ValueRange sources) {
  if (sources.empty())
    return op->emitOpError("needs a source");
  return success(llvm::all_of(sources, [&](Value source) {
    return succeeded(verifyResultType(op, op->getResult(0), elementTypeOf(source)));
  }));
}

LogicalResult ReshapeOp::verify() {
  if (failed(verifyAlongInto(*this, "reshape")))
    return failure();
  Dims along = toDims(getAlong()), into = toDims(getInto());
  if (areStatic(along) && areStatic(into) && countPositions(along) != countPositions(into))
    return emitOpError() << "cannot turn the " << countPositions(along) << " positions of "
                         << describe(along) << " into the " << countPositions(into) << " of "
                         << describe(into);
  return success();
}

LogicalResult SliceOp::verify() {
  return success(
      succeeded(verifyCount(*this, "along", getAlong().size(), 1)) &&
      succeeded(verifyCount(*this, "into", getInto().size(), 1)) &&
      succeeded(verifyAlongInto(*this, "slice")) &&
      succeeded(verifyOffset(*this, "start", getStart())) &&
      succeeded(verifyRange(*this, "step", static_cast<int64_t>(getStep()), -kMaxLength)));
}

LogicalResult PadOp::verify() {
  Dims along = toDims(getAlong());
  if (failed(verifyCount(*this, "into", getInto().size(), along.size())) ||
      failed(verifyCount(*this, "left", getLeft().size(), along.size())) ||
      failed(verifyAlongInto(*this, "pad")))
    return failure();
  for (Value left : getLeft())
    if (failed(verifyOffset(*this, "left amount", left)))
      return failure();
  if (getMode() == PadMode::Constant)
    return verifyFill(*this, getFill(), subtract(dimsOf(getSource()), along));
  if (getFill())
    return emitOpError() << "takes no fill in the mode " << stringifyEnum(getMode());
  for (DimAttr dim : along)
    if (Dims parents = intersect(dim.getPer(), along); !parents.empty())
      return emitOpError() << "cannot pad both " << describe(dim) << " and " << describe(parents[0])
                           << ", which its lengths vary over, in the mode "
                           << stringifyEnum(getMode());
  return success();
}

LogicalResult ConcatOp::verify() {
  Dims along = toDims(getAlong()), into = toDims(getInto()), kept;
  if (failed(verifySources(*this, getSources())) ||
      failed(verifyCount(*this, "along", along.size(), getSources().size())) ||
      failed(verifyCount(*this, "into", into.size(), 1)) ||
      failed(verifyDimValues(*this, into, getDims())))
    return failure();
  int64_t total = 0;
  for (auto [source, dim] : llvm::zip_equal(getSources(), along)) {
    if (failed(verifyAxesOf(*this, "join along", dim, dimsOf(source))))
      return failure();
    kept = unite(kept, subtract(dimsOf(source), dim));
    total += dim.getSize().value_or(0);
  }
  if (areStatic(along) && areStatic(into) && total != into[0].getSize())
    return emitOpError() << "joins " << total << " positions, but " << describe(into[0]) << " has "
                         << countPositions(into);
  return verifyAddedDims(*this, kept, into);
}

LogicalResult StackOp::verify() {
  Dims into = toDims(getInto());
  if (failed(verifySources(*this, getSources())) ||
      failed(verifyCount(*this, "into", into.size(), 1)))
    return failure();
  if (countPositions(into) != getSources().size())
    return emitOpError() << "has " << getSources().size() << " sources, so " << describe(into[0])
                         << " must have that static size";
  return verifyAddedDims(*this, uniteDims(getSources()), into);
}

} // namespace rf
