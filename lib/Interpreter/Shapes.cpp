#include "Elements.h"

namespace rf::interpreter {

std::optional<Scalar> readAlong(const State &state, Value source, DimsRef along,
                                ArrayRef<int64_t> indices, bool isUnmasked, Position at) {
  for (auto [dim, index] : llvm::zip_equal(along, indices)) {
    if (index < 0 || index >= state.extent(dim))
      return std::nullopt;
    at[dim] = index;
  }
  DimsRef space = dimsOf(source);
  if (!isUnmasked && !state.isValid(maskedDims(space, along), space, at))
    return std::nullopt;
  return state[source].at(at);
}

/// Offsets are data, so sums with them wrap as all integers do.
static int64_t toIndex(Scalar exact) {
  constexpr Scalar kRange = 0x1p64L;
  return static_cast<int64_t>(exact - kRange * std::floor(exact / kRange + 0.5L));
}

Scalar elementAt(const State &state, ReshapeOp op, const Position &at) {
  int64_t flat = 0;
  for (DimAttr dim : toDims(op.getInto()))
    flat = flat * state.extent(dim) + at.at(dim);
  Dims along = toDims(op.getAlong());
  SmallVector<int64_t> indices(along.size());
  for (auto [dim, index] : llvm::zip_equal(llvm::reverse(along), llvm::reverse(indices))) {
    if (state.extent(dim) == 0)
      return 0;
    index = flat % state.extent(dim);
    flat /= state.extent(dim);
  }
  if (flat != 0)
    return 0;
  return readAlong(state, op.getSource(), along, indices, op.getUnmasked(), at).value_or(0);
}

Scalar elementAt(const State &state, SliceOp op, const Position &at) {
  Scalar start = op.getStart() ? state[op.getStart()].at(at) : 0;
  int64_t steps = at.at(toDims(op.getInto())[0]) * static_cast<int64_t>(op.getStep());
  int64_t index = toIndex(start + static_cast<Scalar>(steps));
  return readAlong(state, op.getSource(), toDims(op.getAlong()), index, op.getUnmasked(), at)
      .value_or(0);
}

/// The position of a sequence that stands at `index` once the sequence is continued.
static int64_t continueSequence(PadMode mode, int64_t index, int64_t length) {
  if (mode == PadMode::Constant)
    return index;
  if (length <= 1)
    return length - 1;
  if (mode == PadMode::Replicate)
    return std::clamp<int64_t>(index, 0, length - 1);
  if (mode == PadMode::Circular)
    return llvm::mod(index, length);
  int64_t last = length - 1;
  return last - std::abs(llvm::mod(index, 2 * last) - last);
}

Scalar elementAt(const State &state, PadOp op, const Position &at) {
  Dims along = toDims(op.getAlong());
  SmallVector<int64_t> indices;
  for (auto [dim, into, left] : llvm::zip_equal(along, toDims(op.getInto()), op.getLeft())) {
    bool usesLengths = !op.getUnmasked() && op.getMode() != PadMode::Constant;
    int64_t length = usesLengths ? state.bound(dim, dimsOf(op.getSource()), at) : state.extent(dim);
    int64_t index = toIndex(static_cast<Scalar>(at.at(into)) - state[left].at(at));
    indices.push_back(continueSequence(op.getMode(), index, length));
  }
  return readAlong(state, op.getSource(), along, indices, op.getUnmasked(), at)
      .value_or(op.getFill() ? state[op.getFill()].at(at) : 0);
}

Scalar elementAt(const State &state, ConcatOp op, const Position &at) {
  DimAttr into = toDims(op.getInto())[0];
  Dims kept = subtract(dimsOf(op), into);
  int64_t index = at.at(into);
  for (auto [source, dim] : llvm::zip_equal(op.getSources(), toDims(op.getAlong()))) {
    int64_t length = op.getUnmasked() ? state.extent(dim) : state.bound(dim, kept, at);
    if (index < length)
      return readAlong(state, source, dim, index, op.getUnmasked(), at).value_or(0);
    index -= length;
  }
  return 0;
}

Scalar elementAt(const State &state, StackOp op, const Position &at) {
  return state[op.getSources()[at.at(toDims(op.getInto())[0])]].at(at);
}

} // namespace rf::interpreter
