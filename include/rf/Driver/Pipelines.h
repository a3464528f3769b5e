//===- Pipelines.h - The dialects, passes and pipelines of the compiler ---===//
#pragma once

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Pass/PassManager.h"

namespace rf {

/// Adds the dialects that a program has at any stage.
void registerDialects(mlir::DialectRegistry &registry);

/// Makes the passes and the pipelines known to command lines.
void registerPasses();

/// `--rf-to-core`: from surface ops to core ops without padding.
void buildToCorePipeline(mlir::OpPassManager &passes);

} // namespace rf
