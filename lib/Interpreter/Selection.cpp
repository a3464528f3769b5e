#include "Selection.h"

#include "Elements.h"

#include <cmath>

namespace rf::interpreter {

static bool isLess(Scalar a, Scalar b) { return a < b || (std::isnan(b) && !std::isnan(a)); }

/// The valid positions of a tensor along some dims, row-major, with the others as in `start`.
static std::vector<Position> listValid(const State &state, Value tensor, DimsRef along,
                                       const Position &start) {
  std::vector<Position> positions;
  Dims checked = maskedDims(dimsOf(tensor), along);
  state.forEach(along, start, [&](const Position &at) {
    if (state.isValid(checked, dimsOf(tensor), at))
      positions.push_back(at);
  });
  return positions;
}

static std::vector<Position> listSelected(const State &state, Value mask, DimsRef along,
                                          const Position &start) {
  std::vector<Position> positions = listValid(state, mask, along, start);
  llvm::erase_if(positions, [&](const Position &at) { return state[mask].at(at) == 0; });
  return positions;
}

static Tensor zerosLike(const State &state, Value tensor) {
  return state.tabulate(dimsOf(tensor), [](const Position &) { return 0; });
}

/// Visits the valid positions of a list along `into`, with their numbers.
static void forEachEntry(const State &state, Value list, DimAttr into, const Position &start,
                         function_ref<void(const Position &, size_t)> visit) {
  for (const Position &at : listValid(state, list, into, start))
    visit(at, at.at(into));
}

void evaluate(State &state, SortOp op) {
  Dims along = toDims(op.getAlong());
  DimAttr into = toDims(op.getInto())[0];
  const Tensor &source = state[op.getSource()];
  Scalar last = toScalar(getNeutralElement(op.getDescending() ? ReduceMode::Max : ReduceMode::Min,
                                           elementTypeOf(op.getSource())));
  std::vector<Tensor> results;
  for (Value result : op->getResults())
    results.push_back(zerosLike(state, result));
  state.forEach(subtract(dimsOf(op.getSource()), along), Position(), [&](const Position &row) {
    std::vector<Position> order = listValid(state, op.getSource(), along, row);
    llvm::stable_sort(order, [&](const Position &a, const Position &b) {
      Scalar x = source.at(a), y = source.at(b);
      return op.getDescending() ? isLess(y, x) : isLess(x, y);
    });
    forEachEntry(state, op.getValues(), into, row, [&](const Position &at, size_t number) {
      bool exists = number < order.size();
      results[0].values[results[0].offset(at)] = exists ? source.at(order[number]) : last;
      for (auto [dim, positions] : llvm::zip_equal(along, llvm::drop_begin(results)))
        positions.values[positions.offset(at)] = exists ? order[number].at(dim) : 0;
    });
  });
  for (auto [result, tensor] : llvm::zip_equal(op->getResults(), results))
    state.tensors[result] = std::move(tensor);
}

Scalar elementAt(const State &state, SearchSortedOp op, const Position &at) {
  Dims along = toDims(op.getAlong());
  if (!state.isValid(intersect(along, dimsOf(op)), dimsOf(op), at))
    return 0;
  Scalar value = state[op.getValues()].at(at);
  return llvm::count_if(listValid(state, op.getSorted(), along, at), [&](const Position &place) {
    Scalar element = state[op.getSorted()].at(place);
    return op.getRight() ? !isLess(value, element) : isLess(element, value);
  });
}

void evaluate(State &state, MaskedSelectOp op) {
  Dims along = toDims(op.getAlong()), read = intersect(along, dimsOf(op.getSource()));
  DimAttr into = toDims(op.getInto())[0];
  Tensor result = zerosLike(state, op);
  state.forEach(subtract(dimsOf(op), into), Position(), [&](const Position &row) {
    std::vector<Position> selected = listSelected(state, op.getMask(), along, row);
    forEachEntry(state, op, into, row, [&](const Position &at, size_t number) {
      if (number >= selected.size())
        return;
      auto indices =
          llvm::map_to_vector(read, [&](DimAttr dim) { return selected[number].at(dim); });
      result.values[result.offset(at)] =
          readAlong(state, op.getSource(), read, indices, /*isUnmasked=*/false, row).value_or(0);
    });
  });
  state.tensors[op] = std::move(result);
}

int64_t countLacking(const State &state, MaskedScatterOp op) {
  DimAttr along = toDims(op.getAlong())[0];
  DimsRef source = dimsOf(op.getSource());
  Dims into = toDims(op.getInto()), rows = subtract(dimsOf(op.getMask()), into);
  if (isBoundedByLengths(along, source))
    rows = unite(rows, along.getPer());
  int64_t lacking = 0;
  state.forEach(rows, Position(), [&](const Position &row) {
    if (state.isValid(rows, rows, row))
      lacking = std::max(lacking, std::ssize(listSelected(state, op.getMask(), into, row)) -
                                      state.bound(along, source, row));
  });
  return lacking;
}

void evaluate(State &state, MaskedScatterOp op) {
  Dims into = toDims(op.getInto());
  Tensor result = state.tabulate(dimsOf(op), [&](const Position &at) {
    return op.getBackup() ? state[op.getBackup()].at(at) : 0;
  });
  state.forEach(subtract(dimsOf(op), into), Position(), [&](const Position &row) {
    for (auto [number, at] : llvm::enumerate(listSelected(state, op.getMask(), into, row)))
      result.values[result.offset(at)] =
          readAlong(state, op.getSource(), toDims(op.getAlong()), static_cast<int64_t>(number),
                    /*isUnmasked=*/false, at)
              .value_or(0);
  });
  state.tensors[op] = std::move(result);
}

} // namespace rf::interpreter
