//===- Array.h - Plain arrays, as callers and files provide them ----------===//
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace rf::runtime {

/// Concatenates anything that streams.
template <typename... Parts>
std::string concat(const Parts &...parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

/// A fault in the input, with a message for the user.
struct Error : std::runtime_error {
  template <typename... Parts>
  explicit Error(const Parts &...parts) : std::runtime_error(concat(parts...)) {}
};

/// Programs use all but the last three, which only files and callers may hold.
enum class DType : uint8_t {
  Bool,
  UInt8,
  Int8,
  Int16,
  Int32,
  Int64,
  Float16,
  BFloat16,
  Float32,
  Float64,
  UInt16,
  UInt32,
  UInt64,
};

struct DTypeInfo {
  DType dtype;
  std::string_view name;
  /// NumPy's letter for the class (b, i, u, f), or B for bfloat16, which NumPy lacks.
  char kind;
  size_t size;
  std::string_view safetensorsName;

  bool isFloat() const { return kind == 'f' || kind == 'B'; }
};

std::span<const DTypeInfo> allDTypes();
inline const DTypeInfo &info(DType dtype) { return allDTypes()[static_cast<size_t>(dtype)]; }
std::optional<DType> findDType(std::string_view name);
std::optional<DType> findDType(char kind, size_t size);

using Shape = std::vector<int64_t>;

std::string describe(const Shape &shape);
/// The size of a contiguous array; an error if it overflows.
size_t countBytes(const Shape &shape, size_t elementSize);

/// Steps `position` to the next one in row-major order; false after the last.
bool advance(Shape &position, const Shape &shape);

/// Memory aligned to a cache line, or an Error.
std::shared_ptr<void> allocateBytes(size_t bytes);

struct Array {
  DType dtype = DType::Float32;
  Shape shape;
  void *data = nullptr;
  /// Keeps `data` alive, unless the caller does.
  std::shared_ptr<void> owner;
  /// In bytes. Empty for a row-major array.
  Shape strides;
  /// Whether the byte order is not the machine's.
  bool swapped = false;
  /// Whether `data` is an address on a GPU, which the methods that read or write cannot follow.
  bool isOnDevice = false;

  static Array allocate(DType dtype, Shape shape);

  size_t size() const { return countBytes(shape, 1); }
  size_t bytes() const { return countBytes(shape, info(dtype).size); }
  /// Row-major, aligned and in the machine's byte order, as compiled code needs it.
  bool isPlain() const;

  /// One element, of any layout and type. long double holds every int64 and double.
  long double get(const Shape &position) const;
  /// Sets one element of a plain array; false if an integer type cannot hold the value.
  bool set(size_t index, long double value) const;

  /// A row-major copy in the machine's byte order.
  Array copy() const;
  /// The same into a plain array of this type and shape.
  void copyTo(const Array &target) const;
};

struct NamedArray {
  std::string name;
  Array array;
};
using NamedArrays = std::vector<NamedArray>;

} // namespace rf::runtime
