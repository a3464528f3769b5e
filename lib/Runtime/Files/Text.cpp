#include "Text.h"

#include "Bytes.h"

#include <algorithm>
#include <cmath>

namespace rf::runtime {
namespace {
class ListReader {
public:
  explicit ListReader(std::string_view text) : stream(std::string(text)) {}

  Array read() {
    Shape shape = readValue(0);
    if (!(stream >> std::ws).eof())
      throw Error("unexpected text after the array");
    Array array = Array::allocate(hasFloats ? DType::Float64 : DType::Int64, shape);
    for (size_t i = 0; i < values.size(); ++i)
      if (!array.set(i, values[i]))
        throw Error(values[i], " does not fit into int64");
    return array;
  }

private:
  bool take(char expected) {
    return (stream >> std::ws).peek() == expected && stream.get() == expected;
  }

  /// Appends to `values`, and gives the shape.
  Shape readValue(size_t depth) {
    if (!take('[')) {
      readNumber();
      return {};
    }
    if (depth == kMaxFileRank)
      throw Error("the lists are nested more than ", kMaxFileRank, " deep");
    Shape shape;
    int64_t count = 0;
    for (; !take(']'); ++count) {
      if (count > 0 && !take(','))
        throw Error("expected ',' or ']'");
      if (Shape next = readValue(depth + 1); count == 0)
        shape = next;
      else if (next != shape)
        throw Error("the lists differ in length; pad them, and give the lengths as NAME:sizeAXIS");
    }
    shape.insert(shape.begin(), count);
    return shape;
  }

  void readNumber() {
    std::string word;
    while (std::isalnum(stream.peek()) != 0 ||
           std::string_view("+-.").contains(static_cast<char>(stream.peek())))
      word += static_cast<char>(stream.get());
    if (word == "true" || word == "false")
      word = word == "true" ? "1" : "0";
    char *end = nullptr;
    values.push_back(std::strtold(word.c_str(), &end));
    if (word.empty() || *end != '\0')
      throw Error("expected a number, a list or a .npy file, but got '", word, "'");
    hasFloats = hasFloats || word.find_first_not_of("+-0123456789") != std::string::npos;
  }

  std::istringstream stream;
  std::vector<long double> values;
  bool hasFloats = false;
};

void printFrom(std::ostream &stream, const Array &array, Shape &position, size_t axis) {
  if (axis < position.size()) {
    stream << '[';
    for (position[axis] = 0; position[axis] < array.shape[axis]; ++position[axis])
      printFrom(stream << (position[axis] > 0 ? ", " : ""), array, position, axis + 1);
    stream << ']';
    return;
  }
  long double value = array.get(position);
  if (array.dtype == DType::Bool)
    stream << (value != 0 ? "true" : "false");
  else if (!info(array.dtype).isFloat())
    stream << static_cast<int64_t>(value);
  else
    stream << (std::isnan(value) ? std::abs(value) : value);
}
} // namespace

Array parseArray(std::string_view text) { return ListReader(text).read(); }

void printArray(std::ostream &stream, const Array &array) {
  Shape position(array.shape.size());
  printFrom(stream, array, position, 0);
}

} // namespace rf::runtime
