//===- MatrixOperand.h - A side of a product, as a thread reads it --------===//
#pragma once

#include "rf/Conversion/CodeBuilder.h"

namespace rf {

/// The elements of one load of 16 bytes.
constexpr int64_t kSide = 4;

/// A tile that reaches past a matrix repeats its last row or column.
inline Value clampBelow(CodeBuilder &b, Value position, Value size) {
  return b.min(position, b.sub(size, b.index(1)));
}

/// A matrix as lines of consecutive elements, which are its rows unless it `isTransposed`.
struct MatrixOperand {
  MatrixOperand(CodeBuilder &b, Value matrix, function_ref<bool(Value)> isInScratch = {});

  Value address(CodeBuilder &b, Value line, Value at) const {
    return b.add(b.add(offset, b.mul(line, stride)), at);
  }

  /// `count` neighbors in a line that has `length` elements. Those past its end are arbitrary.
  CodeBuilder::Values load(CodeBuilder &b, Value line, Value at, int64_t count, Value length) const;

  /// Stores one element of a matrix that is not transposed, unless its place is outside.
  void storeIfInside(CodeBuilder &b, Value element, Value row, Value column) const;

  Value memory, offset, stride, rows, columns;
  bool isTransposed;
  /// Whether groups of kSide elements are aligned, and may be read past the end of a line.
  bool hasVectors;
};

} // namespace rf
