#include "rf/Runtime/Frame.h"

#include <algorithm>
#include <iomanip>
#include <limits>
#include <unordered_map>

namespace rf::runtime {

constexpr int64_t kMaxLength = std::numeric_limits<int32_t>::max();

static std::span<const size_t> axesOf(const Signature &signature, const Key &key) {
  return key.isSize ? signature.dims[key.index].per : signature.inputs[key.index].dims;
}

/// Whether the lengths of `dim` have no padding themselves.
static bool hasDenseLengths(const Signature &signature, size_t dim) {
  return std::ranges::all_of(signature.dims[dim].per,
                             [&](size_t parent) { return signature.dims[parent].per.empty(); });
}

static void checkRank(const Signature &signature, const std::string &key, const Array &array,
                      std::span<const size_t> axes, DType dtype) {
  if (array.shape.size() != axes.size())
    throw Error("input '", key, "' has the shape ", describe(array.shape), ", but should be ",
                signature.describe({key, dtype, {axes.begin(), axes.end()}}));
}

std::vector<Array> bindWeights(const Signature &signature, const NamedArrays &available) {
  std::unordered_map<std::string_view, const Array *> byName;
  for (const NamedArray &entry : available)
    byName[entry.name] = &entry.array;
  Frame frame(signature);
  std::vector<Array> weights(signature.inputs.size());
  for (size_t i = 0; i < weights.size(); ++i) {
    const TensorSpec &spec = signature.inputs[i];
    if (!spec.isWeight)
      continue;
    auto found = byName.find(spec.name);
    if (found == byName.end())
      throw Error("the weight '", spec.name, "' is missing");
    Shape shape;
    for (size_t dim : spec.dims)
      shape.push_back(signature.dims[dim].size.value_or(-1));
    if (found->second->shape != shape)
      throw Error("the weight '", spec.name, "' has the shape ", describe(found->second->shape),
                  ", but should be ", signature.describe(spec));
    weights[i] = frame.convert(spec, *found->second);
  }
  return weights;
}

Frame::Frame(const Signature &signature)
    : inputs(signature.inputs.size()), dims(signature.dims.size()), signature(signature) {
  for (size_t dim = 0; dim < dims.size(); ++dim)
    if (std::optional<int64_t> size = signature.dims[dim].size)
      dims[dim] = {*size, {static_cast<int32_t>(*size)}};
}

void Frame::requireHost(const Arguments &arguments) const {
  for (size_t i = 0; i < arguments.size(); ++i)
    if (arguments[i] && arguments[i]->isOnDevice)
      throw Error("input '", signature.inputKeys[i].name,
                  "' is on a GPU, but the program is compiled for the CPU");
}

void Frame::bind(const Arguments &arguments, std::span<const Array> weights) {
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Key &key = signature.inputKeys[i];
    if (const std::optional<Array> &array = arguments[i])
      checkRank(signature, key.name, *array, axesOf(signature, key),
                key.isSize ? DType::Int32 : signature.inputs[key.index].dtype);
    else if (!key.isSize)
      throw Error("input '", key.name, "' is missing; it should be ",
                  signature.describe(signature.inputs[key.index]));
  }
  for (size_t dim = 0; dim < dims.size(); ++dim)
    if (!signature.dims[dim].where)
      bindDim(dim, arguments);
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Key &key = signature.inputKeys[i];
    if (const std::optional<Array> &array = arguments[i]; array && !key.isSize) {
      checkShape(key.name, *array, axesOf(signature, key));
      inputs[key.index] = convert(signature.inputs[key.index], *array);
    }
  }
  for (size_t i = 0; i < inputs.size(); ++i)
    if (signature.inputs[i].isWeight)
      inputs[i] = weights[i];
  for (size_t i = 0; i < updated.size(); ++i)
    inputs[signature.updates[i].input] = updated[i];
}

/// The width of the first axis that `dim` labels, in an input or in lengths.
int64_t Frame::inferSize(size_t dim, const Arguments &arguments) const {
  const DimSpec &spec = signature.dims[dim];
  for (size_t i = 0; i < arguments.size(); ++i) {
    std::span<const size_t> axes = axesOf(signature, signature.inputKeys[i]);
    auto axis = std::ranges::find(axes, dim);
    if (const std::optional<Array> &array = arguments[i];
        array && axis != axes.end() && spec.per.empty()) {
      int64_t size = array->shape[axis - axes.begin()];
      if (size > kMaxLength)
        throw Error("input '", signature.inputKeys[i].name, "' has ", size, " entries along \"",
                    spec.name, "\", more than the limit of ", kMaxLength);
      return size;
    }
  }
  throw Error("input '", signature.inputKeys[spec.keys.at(0)].name,
              "' is missing; it gives the lengths of \"", spec.name, "\"");
}

void Frame::bindDim(size_t dim, const Arguments &arguments) {
  const DimSpec &spec = signature.dims[dim];
  const Key *first = nullptr;
  for (size_t index : spec.keys) {
    const std::optional<Array> &lengths = arguments[index];
    if (!lengths)
      continue;
    const Key &key = signature.inputKeys[index];
    checkShape(key.name, *lengths, spec.per);
    auto source = [&] { return concat("input '", key.name, "'"); };
    if (!first && !spec.size) {
      readLengths(dim, *lengths, dims[dim], source);
      first = &key;
      continue;
    }
    DimValue repeated;
    readLengths(dim, *lengths, repeated, source);
    if (repeated.lengths == dims[dim].lengths)
      continue;
    if (!first)
      throw Error(source(), " is ", repeated.extent, ", but \"", spec.name, "\" has the size ",
                  dims[dim].extent);
    throw Error("the inputs '", first->name, "' and '", key.name,
                "' differ, but both give the lengths of \"", spec.name, "\"");
  }
  if (!first && !spec.size) {
    dims[dim].extent = inferSize(dim, arguments);
    dims[dim].lengths.assign(1, static_cast<int32_t>(dims[dim].extent));
  }
}

template <typename Describe>
void Frame::readLengths(size_t dim, const Array &lengths, DimValue &value,
                        Describe describeSource) const {
  const DimSpec &spec = signature.dims[dim];
  Shape shape = extentsOf(spec.per), position(shape.size());
  if (char kind = info(lengths.dtype).kind; kind != 'i' && kind != 'u' && lengths.size() > 0)
    throw Error(describeSource(), " holds ", info(lengths.dtype).name,
                ", but lengths are integers");
  if (lengths.dtype == DType::Int32 && lengths.isPlain() && lengths.shape == shape &&
      hasDenseLengths(signature, dim)) {
    // The usual case needs no look at single positions, unless there is a fault to name.
    const auto *first = static_cast<const int32_t *>(lengths.data);
    value.lengths.assign(first, first + lengths.size());
    int32_t lowest = 0, highest = 0;
    for (int32_t length : value.lengths) {
      lowest = std::min(lowest, length);
      highest = std::max(highest, length);
    }
    value.extent = highest;
    if (lowest == 0)
      return;
  }
  value.extent = 0;
  value.lengths.assign(countBytes(shape, 1), 0);
  for (int32_t &entry : value.lengths) {
    if (isValid(spec.per, position)) {
      long double length = lengths.get(position);
      if (length < 0 || length > kMaxLength)
        throw Error(describeSource(), " gives \"", spec.name, "\" the length ", std::fixed,
                    std::setprecision(0), length,
                    position.empty() ? "" : " at " + describe(position),
                    ", which is outside [0, 2^31)");
      entry = static_cast<int32_t>(length);
      value.extent = std::max<int64_t>(value.extent, entry);
    }
    advance(position, shape);
  }
}

size_t Frame::countLengths(size_t dim) const {
  size_t count = 1;
  for (size_t parent : signature.dims[dim].per)
    count *= dims[parent].extent;
  return count;
}

void Frame::bindComputedDim(size_t dim, const int64_t *lengths) {
  const DimSpec &spec = signature.dims[dim];
  // The usual case allocates nothing, as loops bind dims in each iteration.
  if (std::span given(lengths, countLengths(dim));
      hasDenseLengths(signature, dim) && std::ranges::all_of(given, [](int64_t length) {
        return length >= 0 && length <= kMaxLength;
      })) {
    dims[dim].lengths.assign(given.begin(), given.end());
    dims[dim].extent = given.empty() ? 0 : std::ranges::max(given);
    return;
  }
  Array array;
  array.dtype = DType::Int64;
  array.shape = extentsOf(spec.per);
  array.data = const_cast<int64_t *>(lengths);
  readLengths(dim, array, dims[dim], [&] { return spec.where.value_or("") + "the program"; });
}

void Frame::checkShape(const std::string &key, const Array &array,
                       std::span<const size_t> axes) const {
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const DimSpec &spec = signature.dims[axes[axis]];
    int64_t width = array.shape[axis], extent = dims[axes[axis]].extent;
    if (spec.per.empty() ? width != extent : width < extent)
      throw Error("input '", key, "' has the shape ", describe(array.shape), ", but axis ", axis,
                  " is \"", spec.name, "\", whose ", spec.per.empty() ? "size" : "largest length",
                  " is ", extent);
  }
}

bool Frame::isValid(std::span<const size_t> axes, const Shape &position) const {
  for (size_t axis = 0; axis < axes.size(); ++axis)
    if (position[axis] >= dims[axes[axis]].extent)
      return false;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    int64_t entry = 0;
    bool hasParents = true;
    for (size_t parent : signature.dims[axes[axis]].per) {
      auto found = std::ranges::find(axes, parent);
      hasParents = hasParents && found != axes.end();
      if (hasParents)
        entry = entry * dims[parent].extent + position[found - axes.begin()];
    }
    if (hasParents && position[axis] >= dims[axes[axis]].lengths[entry])
      return false;
  }
  return true;
}

/// A quick conversion for NumPy's default types; false if some integer does not fit.
template <typename From, typename To>
static bool narrow(const Array &source, const Array &target) {
  Array plain = source.isPlain() ? source : source.copy();
  const auto *from = static_cast<const From *>(plain.data);
  auto *to = static_cast<To *>(target.data);
  bool fits = true;
  for (size_t i = 0, size = plain.size(); i < size; ++i) {
    to[i] = static_cast<To>(from[i]);
    fits &= std::is_floating_point_v<To> || to[i] == from[i];
  }
  return fits;
}

Array Frame::convert(const TensorSpec &spec, const Array &array) const {
  if (array.dtype == spec.dtype)
    return array.isPlain() ? array : array.copy();
  const DTypeInfo &from = info(array.dtype), &to = info(spec.dtype);
  if (from.isFloat() && !to.isFloat() && array.size() > 0)
    throw Error("input '", spec.name, "' holds ", from.name, ", but should be ",
                signature.describe(spec));
  Array result = Array::allocate(spec.dtype, array.shape);
  std::pair types(array.dtype, spec.dtype);
  if ((types == std::pair(DType::Float64, DType::Float32) &&
       narrow<double, float>(array, result)) ||
      (types == std::pair(DType::Int64, DType::Int32) && narrow<int64_t, int32_t>(array, result)))
    return result;
  Shape position(array.shape.size());
  for (size_t i = 0, size = array.size(); i < size; ++i, advance(position, array.shape))
    if (long double value = array.get(position);
        !result.set(i, value) && isValid(spec.dims, position))
      throw Error("input '", spec.name, "' holds ", std::fixed, std::setprecision(0), value, " at ",
                  describe(position), ", which does not fit into ", to.name);
  return result;
}

Shape Frame::extentsOf(std::span<const size_t> dimList) const {
  Shape shape(dimList.size());
  std::ranges::transform(dimList, shape.begin(), [&](size_t dim) { return dims[dim].extent; });
  return shape;
}

void Frame::checkAnswers(std::span<const Array> answers) const {
  std::span answered(signature.pause.value().answered);
  if (answers.size() != answered.size())
    throw Error("the program waits for ", answered.size(), " answers, not ", answers.size());
  for (size_t i = 0; i < answers.size(); ++i) {
    const TensorSpec &spec = signature.outputs[answered[i]];
    if (Shape shape = extentsOf(spec.dims);
        answers[i].dtype != spec.dtype || answers[i].shape != shape)
      throw Error("the answer to '", spec.name, "' is ", info(answers[i].dtype).name,
                  describe(answers[i].shape), ", but should be ", info(spec.dtype).name,
                  describe(shape));
  }
}

std::vector<Array> Frame::withSizes(std::span<const Array> outputs) const {
  std::vector<Array> results;
  results.reserve(signature.outputKeys.size());
  for (const Key &key : signature.outputKeys) {
    if (!key.isSize) {
      if (key.index >= outputs.size())
        break;
      results.push_back(outputs[key.index]);
      continue;
    }
    Array sizes = Array::allocate(DType::Int32, extentsOf(signature.dims[key.index].per));
    std::ranges::copy(dims[key.index].lengths, static_cast<int32_t *>(sizes.data));
    results.push_back(std::move(sizes));
  }
  return results;
}

std::vector<Array> Frame::finish(std::vector<Array> outputs) {
  std::vector<Array> results = withSizes(outputs);
  updated.resize(signature.updates.size());
  for (size_t i = 0; i < updated.size(); ++i)
    updated[i] = std::move(outputs[signature.updates[i].output]);
  return results;
}

} // namespace rf::runtime
