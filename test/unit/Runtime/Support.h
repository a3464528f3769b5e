//===- Support.h - Arrays and errors in the runtime's tests ---------------===//
#pragma once

#include "rf/Runtime/Array.h"

#include <gtest/gtest.h>

namespace rf::runtime {

using Values = std::vector<long double>;

inline Array makeArray(DType dtype, Shape shape, const Values &values) {
  Array array = Array::allocate(dtype, std::move(shape));
  EXPECT_EQ(array.size(), values.size());
  for (size_t i = 0; i < array.size(); ++i)
    EXPECT_TRUE(array.set(i, values.at(i)));
  return array;
}

/// The elements in row-major order.
inline Values valuesOf(const Array &array) {
  Values values(array.size());
  Shape position(array.shape.size());
  for (long double &value : values) {
    value = array.get(position);
    advance(position, array.shape);
  }
  return values;
}

/// The message of the Error that `action` throws.
template <typename Action>
std::string errorOf(Action action) {
  try {
    action();
  } catch (const Error &error) {
    return error.what();
  }
  return "no error";
}

} // namespace rf::runtime
