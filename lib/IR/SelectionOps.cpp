#include "Verify.h"

namespace rf {

template <typename Op>
static LogicalResult verifySlots(Op op) {
  return op.getSlotsAttr() ? verifyCount(op, "slots", op.getSlotsAttr().size(), op->getNumResults())
                           : success();
}

static LogicalResult verifyMask(Operation *op, Value mask, DimsRef axes) {
  if (!isBool(elementTypeOf(mask)))
    return op->emitOpError() << "needs a mask of bool, not " << dtypeName(elementTypeOf(mask));
  if (axes.empty())
    return op->emitOpError("needs at least one dim of the mask");
  if (Dims missing = subtract(axes, dimsOf(mask)); !missing.empty())
    return op->emitOpError() << "cannot run over " << describe(missing[0]) << ": the mask has dims "
                             << describe(dimsOf(mask));
  return verifyAxesOf(op, "run over", axes, dimsOf(mask));
}

LogicalResult SortOp::verify() {
  Dims along = toDims(getAlong()), into = toDims(getInto());
  if (along.empty())
    return emitOpError("needs a dim to sort along");
  if (failed(verifyCount(*this, "into", into.size(), 1)) ||
      failed(verifyAlongInto(*this, "sort along")) ||
      failed(verifyCount(*this, "positions", getPositions().size(), along.size())))
    return failure();
  for (Value positions : getPositions())
    if (failed(verifyResultDims(*this, positions, dimsOf(getValues()))) ||
        failed(verifyResultType(*this, positions, IntegerType::get(getContext(), 64))))
      return failure();
  if (llvm::all_of(along, std::mem_fn(&DimAttr::isStatic))) {
    uint64_t available = 1;
    for (DimAttr dim : along)
      available = llvm::SaturatingMultiply<uint64_t>(available, dim.getSize().value_or(0));
    if (auto wanted = static_cast<uint64_t>(into[0].getSize().value_or(0)); wanted > available)
      return emitOpError() << "cannot take " << wanted << " of the " << available
                           << " elements along " << describe(along);
  }
  return verifySlots(*this);
}

LogicalResult SearchSortedOp::verify() {
  Dims along = toDims(getAlong()), others = subtract(dimsOf(getSorted()), along);
  if (failed(verifyCount(*this, "along", along.size(), 1)) ||
      failed(verifyAxesOf(*this, "search along", along, dimsOf(getSorted()))))
    return failure();
  if (elementTypeOf(getValues()) != elementTypeOf(getSorted()))
    return emitOpError() << "cannot search for " << dtypeName(elementTypeOf(getValues())) << " in "
                         << dtypeName(elementTypeOf(getSorted()));
  if (Dims missing = subtract(others, dimsOf(getValues())); !missing.empty())
    return emitOpError() << "needs values over " << describe(missing[0])
                         << ", as the sorted tensor has that dim";
  if (boundsAnother(along[0], dimsOf(getSorted())))
    return emitOpError() << "cannot search along " << describe(along[0])
                         << ", over which the lengths of another dim vary";
  return success(succeeded(verifyResultDims(*this, *this, dimsOf(getValues()))) &&
                 succeeded(verifyResultType(*this, *this, IntegerType::get(getContext(), 32))) &&
                 succeeded(verifySlots(*this)));
}

LogicalResult MaskedSelectOp::verify() {
  Dims along = toDims(getAlong()), into = toDims(getInto());
  Dims kept = subtract(unite(dimsOf(getSource()), dimsOf(getMask())), along);
  return success(succeeded(verifyMask(*this, getMask(), along)) &&
                 succeeded(verifyCount(*this, "into", into.size(), 1)) &&
                 succeeded(verifyDimValues(*this, into, getDims())) &&
                 succeeded(verifyAddedDims(*this, kept, into)) &&
                 succeeded(verifyResultType(*this, *this, elementTypeOf(getSource()))));
}

LogicalResult MaskedScatterOp::verify() {
  Dims along = toDims(getAlong());
  Dims dims = unite(dimsOf(getMask()), subtract(dimsOf(getSource()), along));
  if (failed(verifyMask(*this, getMask(), toDims(getInto()))) ||
      failed(verifyCount(*this, "along", along.size(), 1)) ||
      failed(verifyAxesOf(*this, "take elements along", along, dimsOf(getSource()))) ||
      failed(verifyResultDims(*this, *this, dims)) ||
      failed(verifyResultType(*this, *this, elementTypeOf(getSource()))))
    return failure();
  if (getBackup() && elementTypeOf(getBackup()) != elementTypeOf(*this))
    return emitOpError() << "needs a backup of " << dtypeName(elementTypeOf(*this)) << ", not "
                         << dtypeName(elementTypeOf(getBackup()));
  return verifyBroadcastsTo(*this, "backup", getBackup(), *this);
}

} // namespace rf
