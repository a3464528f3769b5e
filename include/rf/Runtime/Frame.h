//===- Frame.h - The checked inputs and dim sizes of one call -------------===//
#pragma once

#include "rf/Runtime/Signature.h"

namespace rf::runtime {

/// What a caller passes, in the order of Signature::inputKeys.
using Arguments = std::vector<std::optional<Array>>;

/// Picks the weights that the signature lists, checks them and makes them plain. The result is
/// indexed like Signature::inputs.
std::vector<Array> bindWeights(const Signature &signature, const NamedArrays &available);

struct DimValue {
  int64_t extent = 0;
  /// Row-major over the extents of the `per` dims, and 0 in their padding.
  std::vector<int32_t> lengths;
};

/// Of one call, only the updated weights reach the next.
class Frame {
public:
  explicit Frame(const Signature &signature);

  /// Checks the arguments against the signature and each other, and sets the inputs and their
  /// dims. An input is copied only if it is not plain or has another dtype.
  void bind(const Arguments &arguments, std::span<const Array> weights);

  /// Refuses arguments that are on a device.
  void requireHost(const Arguments &arguments) const;

  /// Sets a dim that the program computed, from lengths over the extents of its `per` dims.
  void bindComputedDim(size_t dim, const int64_t *lengths);

  /// How many those are.
  size_t countLengths(size_t dim) const;

  Shape extentsOf(std::span<const size_t> dimList) const;

  /// Throws unless `answers` have the types and the shapes of the outputs that the pause names.
  void checkAnswers(std::span<const Array> answers) const;
  /// The first outputs with their sizes, in the order of Signature::outputKeys.
  std::vector<Array> withSizes(std::span<const Array> outputs) const;
  /// Ends a call that succeeded. Keeps the updates among `outputs`, which are on the host, and
  /// gives the other tensors with their sizes, in the order of Signature::outputKeys.
  std::vector<Array> finish(std::vector<Array> outputs);

  /// After a pause, the answers follow those of the signature.
  std::vector<Array> inputs;
  std::vector<DimValue> dims;

private:
  void bindDim(size_t dim, const Arguments &arguments);
  int64_t inferSize(size_t dim, const Arguments &arguments) const;
  /// `describe` names the source of the lengths and is called only for an error.
  template <typename Describe>
  void readLengths(size_t dim, const Array &lengths, DimValue &value, Describe describe) const;
  void checkShape(const std::string &key, const Array &array, std::span<const size_t> axes) const;
  bool isValid(std::span<const size_t> axes, const Shape &position) const;
  Array convert(const TensorSpec &spec, const Array &array) const;

  friend std::vector<Array> bindWeights(const Signature &, const NamedArrays &);

  const Signature &signature;
  /// The values of Signature::updates, once a call has succeeded.
  std::vector<Array> updated;
};

} // namespace rf::runtime
