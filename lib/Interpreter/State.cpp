#include "rf/Interpreter/Interpreter.h"

namespace rf::interpreter {

size_t Tensor::offset(const Position &position) const {
  size_t result = 0;
  for (auto [dim, size] : llvm::zip_equal(dims, shape))
    result = result * size + position.at(dim);
  return result;
}

int64_t State::extent(DimAttr dim) const {
  std::optional<int64_t> size = dim.getSize();
  return size ? *size : dims.at(dim).extent;
}

int64_t State::length(DimAttr dim, const Position &position) const {
  std::optional<int64_t> size = dim.getSize();
  return size ? *size : static_cast<int64_t>(dims.at(dim).lengths.at(position));
}

int64_t State::bound(DimAttr dim, DimsRef space, const Position &position) const {
  return isBoundedByLengths(dim, space) ? length(dim, position) : extent(dim);
}

bool State::isValid(DimsRef checked, DimsRef space, const Position &position) const {
  return llvm::all_of(checked,
                      [&](DimAttr dim) { return position.at(dim) < bound(dim, space, position); });
}

void State::forEach(DimsRef axes, Position start,
                    function_ref<void(const Position &)> visit) const {
  if (axes.empty())
    return visit(start);
  for (int64_t i = 0, end = extent(axes.front()); i < end; ++i) {
    start[axes.front()] = i;
    forEach(axes.drop_front(), start, visit);
  }
}

Tensor State::tabulate(DimsRef axes, function_ref<Scalar(const Position &)> valueAt) const {
  Tensor result{Dims(axes), {}, {}};
  size_t count = 1;
  for (DimAttr dim : axes)
    count = llvm::SaturatingMultiply<size_t>(count, result.shape.emplace_back(extent(dim)));
  result.values.reserve(std::min(count, result.values.max_size()));
  forEach(axes, Position(),
          [&](const Position &position) { result.values.push_back(valueAt(position)); });
  return result;
}

} // namespace rf::interpreter
