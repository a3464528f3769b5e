//===- Text.h - Arrays as nested lists ------------------------------------===//
#pragma once

#include "rf/Runtime/Array.h"

namespace rf::runtime {

/// Reads a number or nested lists as in `[[1, 2.5], [nan, -inf]]`.
Array parseArray(std::string_view text);

void printArray(std::ostream &stream, const Array &array);

} // namespace rf::runtime
