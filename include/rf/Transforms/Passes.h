//===- Passes.h - Passes on the rf dialect --------------------------------===//
#pragma once

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace rf {
#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "rf/TransformsPasses.h.inc"

/// Adds the passes up to `--rf-resolve-padding` to a pipeline on functions.
void addPassesThatRemovePadding(mlir::OpPassManager &functions);
} // namespace rf
