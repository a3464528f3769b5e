#include "rf/Runtime/Array.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>
#include <sys/mman.h>
#include <utility>

namespace rf::runtime {

std::span<const DTypeInfo> allDTypes() {
  using enum DType;
  static constexpr auto table = std::to_array<DTypeInfo>({
      {Bool, "bool", 'b', 1, "BOOL"},
      {UInt8, "uint8", 'u', 1, "U8"},
      {Int8, "int8", 'i', 1, "I8"},
      {Int16, "int16", 'i', 2, "I16"},
      {Int32, "int32", 'i', 4, "I32"},
      {Int64, "int64", 'i', 8, "I64"},
      {Float16, "float16", 'f', 2, "F16"},
      {BFloat16, "bfloat16", 'B', 2, "BF16"},
      {Float32, "float32", 'f', 4, "F32"},
      {Float64, "float64", 'f', 8, "F64"},
      {UInt16, "uint16", 'u', 2, "U16"},
      {UInt32, "uint32", 'u', 4, "U32"},
      {UInt64, "uint64", 'u', 8, "U64"},
  });
  return table;
}

std::optional<DType> findDType(std::string_view name) {
  for (const DTypeInfo &entry : allDTypes())
    if (entry.name == name || entry.safetensorsName == name)
      return entry.dtype;
  return std::nullopt;
}

std::optional<DType> findDType(char kind, size_t size) {
  for (const DTypeInfo &entry : allDTypes())
    if (entry.kind == kind && entry.size == size)
      return entry.dtype;
  return std::nullopt;
}

std::string describe(const Shape &shape) {
  std::string text = "[";
  for (int64_t size : shape)
    text += (text.size() > 1 ? ", " : "") + std::to_string(size);
  return text + "]";
}

size_t countBytes(const Shape &shape, size_t elementSize) {
  // Sizes of 0 are left out of the check so that strides cannot overflow either.
  auto bytes = static_cast<int64_t>(elementSize);
  for (int64_t size : shape)
    if (size < 0 || __builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes))
      throw Error("an array cannot have the shape ", describe(shape));
  return std::ranges::count(shape, 0) > 0 ? 0 : bytes;
}

bool advance(Shape &position, const Shape &shape) {
  for (size_t axis = shape.size(); axis-- > 0;) {
    if (++position[axis] < shape[axis])
      return true;
    position[axis] = 0;
  }
  return false;
}

std::shared_ptr<void> allocateBytes(size_t bytes) {
  constexpr size_t kCacheLine = 64, kHugePage = size_t{2} << 20;
  bool isHuge = bytes >= 2 * kHugePage;
  void *memory = nullptr;
  if (posix_memalign(&memory, isHuge ? kHugePage : kCacheLine, std::max(bytes, kCacheLine)) != 0)
    throw Error("out of memory: cannot allocate ", bytes, " bytes");
  if (isHuge)
    madvise(memory, bytes, MADV_HUGEPAGE);
  return {memory, std::free};
}

Array Array::allocate(DType dtype, Shape shape) {
  Array array;
  array.dtype = dtype;
  array.shape = std::move(shape);
  array.owner = allocateBytes(array.bytes());
  array.data = array.owner.get();
  return array;
}

bool Array::isPlain() const {
  auto expected = static_cast<int64_t>(info(dtype).size);
  if (swapped || reinterpret_cast<uintptr_t>(data) % expected != 0)
    return false;
  for (size_t axis = strides.size(); axis-- > 0; expected *= shape[axis])
    if (shape[axis] > 1 && strides[axis] != expected)
      return false;
  return true;
}

namespace {
struct BFloat16 {
  uint16_t bits = 0;

  BFloat16() = default;
  explicit BFloat16(long double value) {
    auto wide = std::bit_cast<uint32_t>(static_cast<float>(value));
    bits = std::isnan(value) ? 0x7fc0 : (wide + 0x7fff + ((wide >> 16) & 1)) >> 16;
  }
  explicit operator long double() const { return std::bit_cast<float>(uint32_t{bits} << 16); }
};

/// Calls `function` with a zero of the C++ type that stores `dtype`.
template <typename Function>
auto dispatch(DType dtype, Function function) {
  switch (dtype) {
  case DType::Bool:
  case DType::UInt8:
    return function(uint8_t{});
  case DType::Int8:
    return function(int8_t{});
  case DType::Int16:
    return function(int16_t{});
  case DType::Int32:
    return function(int32_t{});
  case DType::Int64:
    return function(int64_t{});
  case DType::Float16:
    return function(_Float16{});
  case DType::BFloat16:
    return function(BFloat16{});
  case DType::Float32:
    return function(float{});
  case DType::Float64:
    return function(double{});
  case DType::UInt16:
    return function(uint16_t{});
  case DType::UInt32:
    return function(uint32_t{});
  case DType::UInt64:
    return function(uint64_t{});
  }
  __builtin_unreachable();
}

template <typename T>
T load(const char *address, bool swapped) {
  std::array<char, sizeof(T)> bytes{};
  std::memcpy(bytes.data(), address, sizeof(T));
  if (swapped)
    std::ranges::reverse(bytes);
  return std::bit_cast<T>(bytes);
}

const char *addressOf(const Array &array, const Shape &position) {
  auto size = static_cast<int64_t>(info(array.dtype).size);
  int64_t offset = 0;
  for (size_t axis = 0; axis < position.size(); ++axis)
    offset = array.strides.empty() ? offset * array.shape[axis] + position[axis] * size
                                   : offset + position[axis] * array.strides[axis];
  return static_cast<const char *>(array.data) + offset;
}
} // namespace

long double Array::get(const Shape &position) const {
  return dispatch(dtype, [&]<typename T>(T) {
    T value = load<T>(addressOf(*this, position), swapped);
    if constexpr (std::is_same_v<T, _Float16>)
      return static_cast<long double>(static_cast<float>(value));
    else
      return static_cast<long double>(value);
  });
}

bool Array::set(size_t index, long double value) const {
  return dispatch(dtype, [&]<typename T>(T) {
    bool fits = true;
    if constexpr (std::is_integral_v<T>)
      fits = value >= std::numeric_limits<T>::min() &&
             value <= (dtype == DType::Bool ? 1 : std::numeric_limits<T>::max()) &&
             static_cast<T>(value) == value;
    if constexpr (std::is_same_v<T, _Float16>)
      static_cast<T *>(data)[index] = static_cast<T>(static_cast<float>(value));
    else
      static_cast<T *>(data)[index] = static_cast<T>(fits ? value : 0);
    return fits;
  });
}

Array Array::copy() const {
  Array result = allocate(dtype, shape);
  copyTo(result);
  return result;
}

void Array::copyTo(const Array &target) const {
  if (size() == 0)
    return;
  Shape rows = shape, position(shape.size());
  int64_t rowLength = rows.empty() ? 1 : std::exchange(rows.back(), 1);
  dispatch(dtype, [&]<typename T>(T) {
    int64_t step = strides.empty() ? int64_t{sizeof(T)} : strides.back();
    auto *next = static_cast<T *>(target.data);
    do {
      const char *row = addressOf(*this, position);
      if (step == 0)
        next = std::fill_n(next, rowLength, load<T>(row, swapped));
      else
        for (int64_t i = 0; i < rowLength; ++i)
          *next++ = load<T>(row + i * step, swapped);
    } while (advance(position, rows));
  });
}

} // namespace rf::runtime
