//===- Words.h - Narrow numbers, several to a word of 32 bits -------------===//
//
// The instructions for bf16 and int8 multiply two words part by part, and add all products to one
// sum. So a matrix of words whose parts are neighbors along the depth is tiled like one of f32.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "rf/Conversion/CodeBuilder.h"

namespace rf {

/// The same memory as words. It must be a `memref.view`.
Value viewAsWords(CodeBuilder &b, Value memory);

/// Makes each word of the matrix `target` from the same place in all `parts`, lowest first.
void joinIntoWords(CodeBuilder &b, ValueRange parts, Value target);

/// Adds the product of two matrices of words to `sums`; see kDotAttr.
void multiplyWords(CodeBuilder &b, Value lhs, Value rhs, Value sums);

} // namespace rf
