//===- Signature.h - The inputs, outputs and dims of a program ------------===//
#pragma once

#include "rf/Runtime/Array.h"

#include <array>

namespace rf::runtime {

struct DimSpec {
  std::string name;
  std::optional<int64_t> size;
  /// The dims that the lengths vary over; all come earlier in the signature.
  std::vector<size_t> per;
  /// For a dim that the program computes, `file:line: ` or nothing.
  std::optional<std::string> where;
  /// The input keys that may give the lengths.
  std::vector<size_t> keys;
};

struct TensorSpec {
  std::string name;
  DType dtype;
  std::vector<size_t> dims;
  /// Of an output: it is the next value of a weight, and has no key.
  bool isWeight = false;
  /// The last dim holds real and imaginary parts.
  bool isComplex = false;
  /// Of an input: it is a weight, and an output gives its next value.
  bool isUpdated = false;
};

/// The output that is the next value of a weight, and that weight among the inputs.
struct Update {
  size_t output, input;
};

/// An entry of a raw dict: a tensor, or the size of a dim as in `data:size1`.
struct Key {
  std::string name;
  bool isSize;
  /// Into the dims for a size, else into the inputs or outputs.
  size_t index;
};

/// Where a program hands its first outputs to the caller, and waits for answers.
struct Pause {
  /// How many those outputs are.
  size_t outputs;
  /// The outputs that get an answer of their type, and those that the program still reads.
  std::vector<size_t> answered, reread;
};

/// The least of some amounts, each a factor times the number of valid positions over some dims.
using WorkTerm = std::vector<std::pair<double, std::vector<size_t>>>;

/// See rf_kernel_run.
struct KernelSpec {
  std::string ops, module, location;
  std::vector<WorkTerm> flops, bytes;
};

/// A key as users are told of it.
struct ListedKey {
  TensorSpec array;
  /// The dim whose lengths it holds.
  const DimSpec *lengthsOf;
};

struct Signature {
  /// Reads what the compiler's ProgramSignature wrote.
  explicit Signature(std::string_view json);

  std::optional<size_t> findInputKey(std::string_view name) const;
  /// As in `float32["batch", "time", "feature"(80)]`.
  std::string describe(const TensorSpec &tensor) const;
  /// The inputs that a call needs: tensors, and one key for each dynamic dim.
  std::vector<ListedKey> listInputs() const;
  std::vector<ListedKey> listOutputs() const;
  /// As in `data:size1: int32["batch"], the lengths of "time"`.
  std::string describeKey(const ListedKey &key) const;

  /// Throws the Error of an assertion, or prints its warning.
  void fail(size_t message, std::array<int64_t, 2> values) const;

  std::vector<DimSpec> dims;
  std::vector<TensorSpec> inputs, outputs;
  /// The keys that a caller may pass, weights aside, and those that it gets back.
  std::vector<Key> inputKeys, outputKeys;
  std::vector<Update> updates;
  std::optional<Pause> pause;
  /// The sizes in bytes of what the program makes of its weights when it gets them.
  std::vector<size_t> constants;
  std::vector<KernelSpec> kernels;
  /// For each assertion, the strings that go around its values.
  std::vector<std::vector<std::string>> messages;
  /// The assertions that let the run continue.
  std::vector<size_t> warnings;
};

} // namespace rf::runtime
