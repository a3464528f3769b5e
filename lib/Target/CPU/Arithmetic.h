//===- Arithmetic.h - The multiply-add of a register kernel ---------------===//
#pragma once

#include "rf/Conversion/CodeBuilder.h"

namespace rf {

/// On vectors of floats, or of words as kDotAttr describes them.
struct Arithmetic {
  /// What `multiplyAdd` takes in place of an operand: itself, or else the halves of its words.
  CodeBuilder::Values split(CodeBuilder &b, Value operand, bool isLeft) const;
  Value multiplyAdd(CodeBuilder &b, ValueRange left, ValueRange right, Value sum) const;

  bool hasWords() const { return operands.getElementType().isInteger(); }
  bool splitsWords() const { return hasWords() && !hasInstruction; }
  /// As in `f32`, `bf16` or `int8`.
  StringRef getName() const;

  /// Each fills a register.
  VectorType operands, sums;
  /// Whether the processor multiplies such words.
  bool hasInstruction = false;
};

} // namespace rf
