//===- Passes.h - Differentiation of rf programs --------------------------===//
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace rf {
#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "rf/AutodiffPasses.h.inc"
} // namespace rf
