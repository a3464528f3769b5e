//===- Precision.h - The types in which a module multiplies ---------------===//
#pragma once

#include "rf/IR/Dialect.h"

namespace rf {

enum class Precision : uint8_t { F32, TF32, BF16, Int8 };

/// Holds the name of a module's precision, unless that is F32.
constexpr llvm::StringLiteral kPrecisionAttr = "rf.precision";
constexpr std::array<llvm::StringLiteral, 4> kPrecisionNames{"f32", "tf32", "bf16", "int8"};

std::optional<Precision> findPrecision(StringRef name);
inline StringRef nameOf(Precision precision) {
  return kPrecisionNames[std::to_underlying(precision)];
}

/// That of the module which is `op` or holds it.
Precision precisionOf(Operation *op);
void setPrecision(Operation *module, Precision precision);

/// Whether `--rf-choose-precision` changes any operands.
inline bool narrowsOperands(Precision precision) {
  return precision == Precision::BF16 || precision == Precision::Int8;
}

/// The type in which a product of operands of these types may be summed, if it is wider; else null.
Type findWideSum(Type lhs, Type rhs);

/// Whether the result of a matmul or an attention is wider than its second operand.
bool hasNarrowOperands(Operation *product);

/// How many neighbors along the summed dims an instruction multiplies as one word of 32 bits.
inline int64_t countPerWord(Type operand) {
  return std::max(32U / operand.getIntOrFloatBitWidth(), 1U);
}

} // namespace rf
