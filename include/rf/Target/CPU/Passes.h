//===- Passes.h - Passes from linalg to CPU code --------------------------===//
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace rf {

/// On a module in the LLVM dialect: the processor that it was made for.
constexpr llvm::StringLiteral kProcessorAttr = "rf.cpu";

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "rf/CPUPasses.h.inc"
} // namespace rf
