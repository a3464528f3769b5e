//===- ExpandWindows.cpp - The window ops' part of --rf-expand-views ------===//
#include "rf/Transforms/ViewBuilder.h"

#include <numbers>

namespace rf {
using Kind = ElementwiseKind;

/// The amount on the left that `same` stands for.
static Value samePadding(ViewBuilder &b, DimAttr dim, DimAttr taps, int64_t stride,
                         int64_t dilation) {
  Value one = b.index(1), missing = b.times(b.minus(b.extent(taps), one), b.index(dilation));
  if (stride > 1) {
    if (dim.isRagged())
      b.emitRemark() << "the windows start where the padding of " << describe(dim)
                     << " puts them, so each sequence's result depends on the longest";
    missing = b.minus(missing, b.remainder(b.minus(b.extent(dim), one), b.index(stride)));
  }
  return b.quotient(missing, b.index(2));
}

/// For each dim that `op` slides along, the position of each tap of each window.
template <typename Op>
static SmallVector<Value> windowIndices(ViewBuilder &b, Op op, DimsRef taps) {
  Dims along = toDims(op.getAlong()), into = toDims(op.getInto());
  std::optional<ArrayRef<int64_t>> padding = op.getPadding();
  SmallVector<Value> indices;
  for (size_t i = 0; i < along.size(); ++i) {
    int64_t stride = op.getStrides()[i], dilation = op.getDilations()[i];
    Value left =
        padding ? b.index((*padding)[i]) : samePadding(b, along[i], taps[i], stride, dilation);
    Value start = b.times(b.positions(into[i]), b.index(stride));
    indices.push_back(
        b.minus(b.plus(start, b.times(b.positions(taps[i]), b.index(dilation))), left));
  }
  return indices;
}

void expand(ViewBuilder &b, WindowOp op) {
  b.replace(op, b.read(op.getSource(), windowIndices(b, op, toDims(op.getTaps())),
                       toDims(op.getAlong()), op.getUnmasked(), op.getFill()));
}

static Value widen(ViewBuilder &b, Value floats) {
  return b.cast(floats, computeType(elementTypeOf(floats)));
}

/// Adds up the `products` of each position of the source with each tap where they land. Position
/// `q * stride + p` gets tap `j * stride + p` of position `q - j`, so no zeros are multiplied.
static Value overlapAndAdd(ViewBuilder &b, ConvOp op, Value products, bool isUnmasked) {
  Dims along = toDims(op.getAlong()), taps = toDims(op.getTaps()), overlaps;
  SmallVector<Value> indices, tapIndices;
  for (auto [into, tap, stride, left] : llvm::zip_equal(toDims(op.getInto()), taps, op.getStrides(),
                                                        op.getPaddingAttr().asArrayRef())) {
    int64_t count = llvm::divideCeilSigned(tap.getSize().value_or(0), stride);
    Value j = count == 1
                  ? b.index(0)
                  : b.positions(overlaps.emplace_back(b.fresh.createStatic("overlap", count)));
    Value position = b.plus(b.positions(into), b.index(left)), step = b.index(stride);
    indices.push_back(b.minus(b.quotient(position, step), j));
    tapIndices.push_back(stride == 1 ? j : b.plus(b.remainder(position, step), b.times(j, step)));
  }
  llvm::append_range(indices, tapIndices);
  Value terms = b.read(products, indices, unite(along, taps), isUnmasked);
  return overlaps.empty() ? terms : b.reduce(ReduceMode::Sum, terms, overlaps);
}

void expand(ViewBuilder &b, ConvOp op) {
  Dims along = toDims(op.getAlong()), taps = toDims(op.getTaps());
  DimAttr input = op.getSourceChannels(), summed = op.getFilterChannels();
  DimAttr output = op.getOutputChannels();
  Value source = op.getSource(), filter = op.getFilter();
  bool isUnmasked = b.needsPadding(source, along, op.getUnmasked());

  // What stands for the channels in the product.
  Dims inputs = {summed}, outputs = {output}, over = {summed};
  int64_t groups = op.getGroups(), perGroup = output.getSize().value_or(0) / groups;
  if (groups > 1 && perGroup == 1) {
    inputs = {output, summed};
    if (summed.getSize() == 1) {
      inputs = {output};
      over = {};
      filter = b.reshape(filter, summed, {});
    }
  } else if (groups > 1) {
    DimAttr group = b.fresh.createStatic("group", groups);
    inputs = {group, summed};
    outputs = {group, b.fresh.createStatic(output.getName() + ":in group", perGroup)};
    filter = b.reshape(filter, output, outputs);
  }
  source = b.reshape(source, input, inputs);

  Value result;
  if (op.getTransposed()) {
    result = overlapAndAdd(b, op, b.matmul(widen(b, source), widen(b, filter), over), isUnmasked);
  } else {
    Value windows = b.read(source, windowIndices(b, op, taps), along, isUnmasked);
    result = b.matmul(windows, filter, unite(taps, over));
  }
  b.replace(op, b.reshape(result, outputs, output));
}

void expand(ViewBuilder &b, PoolOp op) {
  Dims along = toDims(op.getAlong()), taps;
  for (int64_t size : op.getSizes())
    taps.push_back(b.fresh.createStatic("pool", size));
  SmallVector<Value> indices = windowIndices(b, op, taps);
  auto pool = [&](ReduceMode mode, Value tensor) {
    Value fill = b.constant(getNeutralElement(mode, elementTypeOf(tensor)));
    Value windows = b.read(tensor, indices, along, op.getUnmasked(), fill);
    return b.reduce(mode, mode == ReduceMode::Sum ? widen(b, windows) : windows, taps);
  };
  Value source = op.getSource();
  if (op.getMode() == PoolMode::Max)
    return b.replace(op, pool(ReduceMode::Max, source));
  Dims counted = withAncestors(unite(along, maskedDims(dimsOf(source), along)));
  Value sum = pool(ReduceMode::Sum, source), one = b.like(sum, 1);
  Value count = pool(ReduceMode::Sum, b.expandTo(one, intersect(dimsOf(source), counted)));
  b.replace(op, b.div(sum, b.apply(Kind::Maximum, {count, one})));
}

/// The window is symmetric around its middle. Relative to that, cosines see only the sum of two
/// opposite samples and sines only their difference, which halves the products.
void expand(ViewBuilder &b, StftOp op) {
  int64_t length = op.getWindowLengthAttr().getInt(), period = op.getFftLengthAttr().getInt();
  int64_t offset = op.getWindowOffsetAttr().getInt();
  Type f64 = b.getF64Type(), type = computeType(elementTypeOf(op.getSource()));
  if (length == 0) {
    for (Value part : op.getResults())
      b.replace(part, b.like(part, 0));
    return;
  }
  Value start = b.times(b.positions(toDims(op.getInto())[0]), b.index(op.getStepAttr().getInt()));
  auto sample = [&](Value tap) {
    return widen(b, b.read(op.getSource(), b.plus(b.plus(start, tap), b.index(offset)),
                           toDims(op.getAlong()), op.getUnmasked()));
  };
  // Whole turns are dropped while the numbers are still exact.
  auto wave = [&](Kind kind, Value halfSteps, int64_t perTurn) {
    double step = std::numbers::pi / static_cast<double>(perTurn);
    Value rest = b.remainder(halfSteps, b.index(2 * perTurn));
    return b.apply(kind, b.mul(b.cast(rest, f64), b.constant(step, f64)));
  };

  // Pair j is the samples 1 + j and length - 1 - j, which are one if they meet in the middle.
  DimAttr pairs = b.fresh.createStatic("pair", length / 2);
  Value early = b.plus(b.positions(pairs), b.index(1)), late = b.minus(b.index(length), early);
  Value half = b.constant(0.5, f64), distance = b.minus(late, early);
  Value hann = b.sub(half, b.mul(half, wave(Kind::Cos, b.times(early, b.index(2)), length)));
  hann = b.where(b.isPositive(distance), hann, b.mul(hann, half));
  Value bin = b.positions(toDims(op.getBins())[0]), left = sample(early), right = sample(late);
  auto transform = [&](Value folded, Kind kind) {
    return b.matmul(folded, b.cast(b.mul(wave(kind, b.times(distance, bin), period), hann), type),
                    pairs);
  };
  // Sample 0 has no partner. Its weight is 0, unless it is the only one.
  Value first = b.mul(sample(b.index(0)), b.constant(length == 1 ? 1.0 : 0.0, type));
  Value even = b.add(transform(b.add(left, right), Kind::Cos), first);
  Value odd = transform(b.sub(left, right), Kind::Sin);

  Value middle = b.times(bin, b.index((2 * offset) + (length == 1 ? 0 : length)));
  Value cosine = b.cast(wave(Kind::Cos, middle, period), type);
  Value sine = b.cast(wave(Kind::Sin, middle, period), type);
  b.replace(op.getReal(), b.add(b.mul(even, cosine), b.mul(odd, sine)));
  b.replace(op.getImag(), b.sub(b.mul(odd, cosine), b.mul(even, sine)));
}

} // namespace rf
