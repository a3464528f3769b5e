//===- Passes.h - The pass that leaves the rf dialect ---------------------===//
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace rf {

/// A call of this function tells a target how many element operations each task of the next
/// `scf.forall` takes.
constexpr llvm::StringLiteral kWorkHint = "rf_expect_work";
/// On a module whose kernels are scheduled for a GPU.
constexpr llvm::StringLiteral kForGPUAttr = "rf.for_gpu";
/// Marks a `math.exp` whose operand is not above 0.
constexpr llvm::StringLiteral kNonpositiveAttr = "nonpositive";
/// Marks a `linalg.generic` that is a matmul of words: with two `bf16` each for `f32` sums, and
/// with four `ui8` on the left and four `i8` on the right for `i32` sums.
constexpr llvm::StringLiteral kDotAttr = "dot";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "rf/ConversionPasses.h.inc"
} // namespace rf
