#include "Elements.h"

#include <numbers>

namespace rf::interpreter {

static SmallVector<int64_t> extentsOf(const State &state, DimsRef dims) {
  return llvm::map_to_vector(dims, [&](DimAttr dim) { return state.extent(dim); });
}

/// Visits each tap of a window with the given sizes.
static void forEachTap(ArrayRef<int64_t> sizes, function_ref<void(ArrayRef<int64_t>)> visit,
                       SmallVector<int64_t> tap = {}) {
  if (tap.size() == sizes.size())
    return visit(tap);
  int64_t size = sizes[tap.size()];
  for (tap.push_back(0); tap.back() < size; ++tap.back())
    forEachTap(sizes, visit, tap);
}

/// One tap of the window at `at`. `from` has the position along the source's other dims.
template <typename Op>
static std::optional<Scalar> readTap(const State &state, Op op, ArrayRef<int64_t> sizes,
                                     ArrayRef<int64_t> tap, const Position &at,
                                     const Position &from) {
  Dims along = toDims(op.getAlong()), into = toDims(op.getInto());
  SmallVector<int64_t> indices;
  for (size_t i = 0; i < along.size(); ++i) {
    int64_t stride = op.getStrides()[i], dilation = op.getDilations()[i];
    int64_t missing = (sizes[i] - 1) * dilation - llvm::mod(state.extent(along[i]) - 1, stride);
    std::optional<ArrayRef<int64_t>> padding = op.getPadding();
    int64_t left = padding ? (*padding)[i] : llvm::divideFloorSigned(missing, 2);
    indices.push_back(at.at(into[i]) * stride + tap[i] * dilation - left);
  }
  return readAlong(state, op.getSource(), along, indices, op.getUnmasked(), from);
}

Scalar elementAt(const State &state, WindowOp op, const Position &at) {
  Dims taps = toDims(op.getTaps());
  auto tap = llvm::map_to_vector(taps, [&](DimAttr dim) { return at.at(dim); });
  return readTap(state, op, extentsOf(state, taps), tap, at, at)
      .value_or(op.getFill() ? state[op.getFill()].at(at) : 0);
}

/// The element of the source that a transposed convolution adds to `at` through `tap`, if any.
static std::optional<Scalar> readTransposed(const State &state, ConvOp op, ArrayRef<int64_t> tap,
                                            const Position &at, const Position &from) {
  SmallVector<int64_t> indices;
  for (auto [into, stride, left, k] : llvm::zip_equal(toDims(op.getInto()), op.getStrides(),
                                                      op.getPaddingAttr().asArrayRef(), tap)) {
    int64_t start = at.at(into) + left - k;
    if (start % stride != 0)
      return std::nullopt;
    indices.push_back(start / stride);
  }
  return readAlong(state, op.getSource(), toDims(op.getAlong()), indices, op.getUnmasked(), from);
}

Scalar elementAt(const State &state, ConvOp op, const Position &at) {
  Dims taps = toDims(op.getTaps());
  SmallVector<int64_t> sizes = extentsOf(state, taps);
  DimAttr output = op.getOutputChannels();
  int64_t group = at.at(output) / (state.extent(output) / op.getGroups());
  int64_t channels = state.extent(op.getFilterChannels());
  Position inSource = at, inFilter = at;
  Scalar sum = 0;
  for (int64_t channel = 0; channel < channels; ++channel) {
    inSource[op.getSourceChannels()] = group * channels + channel;
    inFilter[op.getFilterChannels()] = channel;
    forEachTap(sizes, [&](ArrayRef<int64_t> tap) {
      for (auto [dim, index] : llvm::zip_equal(taps, tap))
        inFilter[dim] = index;
      Scalar weight = state[op.getFilter()].at(inFilter);
      if (!op.getTransposed())
        sum += readTap(state, op, sizes, tap, at, inSource).value_or(0) * weight;
      else if (std::optional<Scalar> value = readTransposed(state, op, tap, at, inSource))
        sum += *value * weight;
    });
  }
  return sum;
}

Scalar elementAt(const State &state, PoolOp op, const Position &at) {
  std::vector<Scalar> values;
  forEachTap(op.getSizes(), [&](ArrayRef<int64_t> tap) {
    if (std::optional<Scalar> value = readTap(state, op, op.getSizes(), tap, at, at))
      values.push_back(*value);
  });
  if (op.getMode() == PoolMode::Max)
    return reduce(ReduceMode::Max, elementTypeOf(op), values);
  return values.empty() ? 0 : reduce(ReduceMode::Mean, elementTypeOf(op), values);
}

std::complex<Scalar> elementAt(const State &state, StftOp op, const Position &at) {
  constexpr Scalar kPi = std::numbers::pi_v<Scalar>;
  int64_t length = op.getWindowLengthAttr().getInt(), offset = op.getWindowOffsetAttr().getInt();
  int64_t start = at.at(toDims(op.getInto())[0]) * op.getStepAttr().getInt();
  auto bin = static_cast<Scalar>(at.at(toDims(op.getBins())[0]));
  std::complex<Scalar> sum;
  for (int64_t n = offset; n < offset + length; ++n) {
    Scalar root = std::sin(kPi * static_cast<Scalar>(n - offset) / static_cast<Scalar>(length));
    Scalar sample =
        readAlong(state, op.getSource(), toDims(op.getAlong()), start + n, op.getUnmasked(), at)
            .value_or(0);
    Scalar turns = bin * static_cast<Scalar>(n) / static_cast<Scalar>(op.getFftLength());
    sum += sample * (length == 1 ? 1 : root * root) * std::polar(1.0L, -2 * kPi * turns);
  }
  return sum;
}

} // namespace rf::interpreter
