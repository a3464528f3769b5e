//===- Npy.cpp - NumPy's format for one array, versions 1 to 3 ------------===//
#include "Bytes.h"

#include <array>
#include <charconv>
#include <cstring>
#include <utility>

namespace rf::runtime {

constexpr std::string_view kMagic = "\x93NUMPY";

static void skipAny(std::string_view &text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

/// The header, a Python dict, from the value of `key` on.
static std::string_view findValue(std::string_view header, std::string_view key) {
  size_t start = header.find(concat("'", key, "'"));
  if (start == std::string_view::npos)
    throw Error("the header lacks '", key, "'");
  header.remove_prefix(start + key.size() + 2);
  skipAny(header, ": ");
  return header;
}

static std::optional<int64_t> takeNumber(std::string_view &text) {
  int64_t number = 0;
  auto [end, failure] = std::from_chars(text.begin(), text.end(), number);
  if (failure != std::errc())
    return std::nullopt;
  text = {end, text.end()};
  return number;
}

static Shape parseShape(std::string_view text) {
  Shape shape;
  skipAny(text, "( ");
  while (std::optional<int64_t> size = takeNumber(text)) {
    shape.push_back(*size);
    skipAny(text, "L, ");
  }
  if (!text.starts_with(')'))
    throw Error("the header's shape is not a tuple of sizes");
  return shape;
}

/// `descr` starts like `'<f4'`: byte order, kind and size.
static DType parseDType(std::string_view descr) {
  if (descr.size() < 4 || descr[0] != '\'')
    throw Error("the array has a structured dtype; only plain numbers are supported");
  if (descr[2] == 'O')
    throw Error("the array holds Python objects; pad its sequences into one array of numbers");
  std::string_view rest = descr.substr(3);
  std::optional<DType> dtype = findDType(descr[2], takeNumber(rest).value_or(0));
  if (!dtype || dtype == DType::BFloat16)
    throw Error("the array has the unsupported dtype ", descr.substr(0, descr.find('\'', 1) + 1));
  return *dtype;
}

Array parseNpy(const Bytes &file) {
  std::string_view content = file.content;
  constexpr size_t kLengthOffset = 8;
  if (!content.starts_with(kMagic) || content.size() < kLengthOffset + sizeof(uint32_t))
    throw Error("not a .npy file");
  int version = static_cast<unsigned char>(content[kMagic.size()]);
  if (version < 1 || version > 3)
    throw Error("unknown .npy version ", version);
  size_t lengthBytes = version == 1 ? 2 : 4;
  uint32_t headerLength = 0;
  std::memcpy(&headerLength, &content[kLengthOffset], lengthBytes);
  content.remove_prefix(kLengthOffset + lengthBytes);
  if (headerLength > content.size())
    throw Error("the header is truncated");

  std::string_view header = content.substr(0, headerLength), descr = findValue(header, "descr");
  DType dtype = parseDType(descr);
  Array array = viewArray(dtype, parseShape(findValue(header, "shape")),
                          {content.substr(headerLength), file.owner});
  array.swapped = descr[1] == '>';
  if (findValue(header, "fortran_order").starts_with("True")) {
    auto stride = static_cast<int64_t>(info(dtype).size);
    for (int64_t size : array.shape)
      array.strides.push_back(std::exchange(stride, stride * size));
  }
  return array;
}

std::string makeNpyHeader(const Array &array) {
  if (array.dtype == DType::BFloat16)
    throw Error("NumPy's formats cannot hold bfloat16; write .safetensors");
  std::string shape;
  for (int64_t size : array.shape)
    shape += concat(size, ", ");
  const DTypeInfo &type = info(array.dtype);
  std::string header = concat("{'descr': '", type.size == 1 ? '|' : '<', type.kind, type.size,
                              "', 'fortran_order': False, 'shape': (", shape, "), }");
  constexpr size_t kPrefix = 10, kAlignment = 64;
  header.append(kAlignment - 1 - (kPrefix + header.size()) % kAlignment, ' ').push_back('\n');
  return concat(kMagic, '\1', '\0', static_cast<char>(header.size()),
                static_cast<char>(header.size() >> 8), header);
}

Array readNpy(const Path &path) {
  return withPlace(path, [&] { return parseNpy(mapFile(path)); });
}

void writeNpy(OutputFiles &files, const Path &path, const Array &array) {
  std::string header = withPlace(path, [&] { return makeNpyHeader(array); });
  files.write(path, std::array<std::string_view, 2>{header, bytesOf(array)});
}

} // namespace rf::runtime
