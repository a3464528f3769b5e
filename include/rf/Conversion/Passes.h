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

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "rf/ConversionPasses.h.inc"
} // namespace rf
