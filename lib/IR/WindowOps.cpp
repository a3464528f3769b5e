#include "Verify.h"

namespace rf {

/// `list` has an entry within `[lowest, 2^31)` for each dim that `op` slides along.
template <typename Op>
static LogicalResult verifyList(Op op, StringRef name, ArrayRef<int64_t> list, int64_t lowest) {
  return success(succeeded(verifyCount(op, name, list.size(), op.getAlong().size())) &&
                 succeeded(verifyRange(op, name, list, lowest)));
}

template <typename Op>
static LogicalResult verifySliding(Op op) {
  std::optional<ArrayRef<int64_t>> padding = op.getPadding();
  return success(succeeded(verifyCount(op, "into", op.getInto().size(), op.getAlong().size())) &&
                 succeeded(verifyList(op, "strides", op.getStrides(), 1)) &&
                 succeeded(verifyList(op, "dilations", op.getDilations(), 1)) &&
                 (!padding || succeeded(verifyList(op, "padding", *padding, -kMaxLength))));
}

LogicalResult WindowOp::verify() {
  Dims taps = toDims(getTaps()), kept = subtract(dimsOf(getSource()), toDims(getAlong()));
  return success(succeeded(verifySliding(*this)) &&
                 succeeded(verifyCount(*this, "taps", taps.size(), getAlong().size())) &&
                 succeeded(verifyDimValues(*this, taps, getTapDims())) &&
                 succeeded(verifyAlongInto(*this, "slide along", taps)) &&
                 succeeded(verifyFill(*this, getFill(), kept)));
}

DimAttr ConvOp::getOutputChannels() {
  return subtract(dimsOf(getFilter()), unite(toDims(getTaps()), getFilterChannels())).front();
}

int64_t ConvOp::getGroups() {
  int64_t each = getFilterChannels().getSize().value_or(0);
  return each == 0 ? 1 : getSourceChannels().getSize().value_or(0) / each;
}

static LogicalResult verifyFilter(ConvOp op) {
  Dims summed = unite(toDims(op.getTaps()), op.getFilterChannels());
  DimsRef dims = dimsOf(op.getFilter());
  if (summed.size() != op.getTaps().size() + 1 || dims.size() != summed.size() + 1 ||
      !isSubset(summed, dims))
    return op.emitOpError() << "needs a filter over the taps " << describe(toDims(op.getTaps()))
                            << ", the input channels " << describe(op.getFilterChannels())
                            << " and one more dim, not over " << describe(dims);
  for (DimAttr dim : unite(dims, op.getSourceChannels()))
    if (!dim.isStatic())
      return op.emitOpError() << "needs static taps and channels, but " << describe(dim)
                              << " is dynamic";
  auto size = [](DimAttr dim) { return dim.getSize().value_or(0); };
  int64_t groups = op.getGroups(), each = size(op.getFilterChannels());
  if (groups == 0 || groups * each != size(op.getSourceChannels()))
    return op.emitOpError() << "cannot cut " << size(op.getSourceChannels())
                            << " input channels into groups of " << each;
  if (size(op.getOutputChannels()) % groups != 0)
    return op.emitOpError() << "cannot cut " << size(op.getOutputChannels())
                            << " output channels into " << groups << " groups";
  return success();
}

LogicalResult ConvOp::verify() {
  if (failed(verifyFloats(*this, getSource())) ||
      failed(verifyResultType(*this, *this, elementTypeOf(getFilter()))) ||
      failed(verifySliding(*this)) ||
      failed(verifyCount(*this, "taps", getTaps().size(), getAlong().size())) ||
      failed(verifyCount(*this, "channels", getChannels().size(), 2)) ||
      failed(verifyFilter(*this)) ||
      failed(verifyAlongInto(*this, "convolve", getOutputChannels(), getSourceChannels())))
    return failure();
  Dims others = unite(subtract(dimsOf(getSource()), getSourceChannels()), toDims(getInto()));
  Dims own = unite(dimsOf(getFilter()), getSourceChannels());
  if (Dims clash = intersect(own, withAncestors(others)); !clash.empty())
    return emitOpError() << "has " << describe(clash[0])
                         << " as taps or channels, so it cannot also occur in " << describe(others);
  if (getTransposed() &&
      (!getPadding() || llvm::any_of(getDilations(), [](int64_t step) { return step != 1; })))
    return emitOpError("is transposed, so it needs explicit padding and dilations of 1");
  // Groups split the channels into two dims.
  if (dimsOf(getSource()).size() + getTaps().size() + 2 > kMaxRank)
    return emitOpError() << "runs over more dims than the limit of " << kMaxRank;
  return success();
}

LogicalResult PoolOp::verify() {
  if (isBool(elementTypeOf(getSource())))
    return emitOpError("needs numbers, not bool");
  if (dimsOf(getSource()).size() + getSizes().size() > kMaxRank)
    return emitOpError() << "runs over more dims than the limit of " << kMaxRank;
  return success((getMode() == PoolMode::Max || succeeded(verifyFloats(*this, getSource()))) &&
                 succeeded(verifySliding(*this)) &&
                 succeeded(verifyList(*this, "sizes", getSizes(), 1)) &&
                 succeeded(verifyAlongInto(*this, "pool along")));
}

LogicalResult StftOp::verify() {
  Dims bins = toDims(getBins());
  int64_t frame = getFftLengthAttr().getInt(), window = getWindowLengthAttr().getInt();
  int64_t offset = getWindowOffsetAttr().getInt();
  if (failed(verifyFloats(*this, getSource())) ||
      failed(verifyCount(*this, "along", getAlong().size(), 1)) ||
      failed(verifyCount(*this, "into", getInto().size(), 1)) ||
      failed(verifyCount(*this, "bins", bins.size(), 1)) ||
      failed(verifyRange(*this, "step", getStepAttr().getInt(), 1)) ||
      failed(verifyRange(*this, "fft_length", frame, 1)) ||
      failed(verifyRange(*this, "window_length", window, 0)) ||
      failed(verifyRange(*this, "window_offset", offset, 0)))
    return failure();
  if (offset + window > frame)
    return emitOpError() << "has a window up to sample " << offset + window << " in a frame of "
                         << frame;
  if (bins[0].getSize() != frame / 2 + 1)
    return emitOpError() << "gives " << frame / 2 + 1 << " bins, so " << describe(bins[0])
                         << " must have that static size";
  if (dimsOf(getSource()).size() + 2 > kMaxRank)
    return emitOpError() << "runs over more dims than the limit of " << kMaxRank;
  return verifyAlongInto(*this, "transform along", bins);
}

} // namespace rf
