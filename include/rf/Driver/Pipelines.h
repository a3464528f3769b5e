//===- Pipelines.h - The dialects, passes and pipelines of the compiler ---===//
#pragma once

#include "mlir/IR/DialectRegistry.h"
#include "mlir/Interfaces/FunctionInterfaces.h"
#include "mlir/Pass/PassManager.h"

namespace rf {

class Processor;

/// Adds the dialects that a program has at any stage.
void registerDialects(mlir::DialectRegistry &registry);

/// Makes the passes and the pipelines known to command lines.
void registerPasses();

enum class ExtensionPoint : uint8_t {
  /// Before all other passes, on the ops as they were written or traced.
  Surface,
  /// At the end of `--rf-to-core`, before the passes that prepare for kernels.
  Core,
};

/// Has `addPasses` called at `point` of each pipeline that is built later, after the extensions
/// that came before. Its pass manager runs on functions. Call it before any thread compiles.
void extendPipeline(ExtensionPoint point, std::function<void(mlir::OpPassManager &)> addPasses);

/// Whether `program` has been through `--rf-form-kernels`.
bool hasKernels(mlir::FunctionOpInterface program);

/// `--rf-to-core`: from surface ops to core ops without padding.
void buildToCorePipeline(mlir::OpPassManager &passes);

/// From surface or core ops to the products that `--rf-choose-precision` sees.
void buildToProductsPipeline(mlir::OpPassManager &passes, bool isForGPU);

/// From surface or core ops to fused kernels.
void buildToKernelsPipeline(mlir::OpPassManager &passes, bool isForGPU);

/// From planned kernels to linalg.
void buildKernelsToLinalgPipeline(mlir::OpPassManager &passes, bool isForGPU);

/// `--rf-to-linalg`: from surface or core ops to upstream dialects.
void buildToLinalgPipeline(mlir::OpPassManager &passes, bool isForGPU);

/// From linalg to the LLVM dialect with a `gpu.module` in NVVM.
void buildLinalgToCUDAPipeline(mlir::OpPassManager &passes);

/// From linalg to the LLVM dialect. `name` is that of `processor`.
void buildLinalgToCPUPipeline(mlir::OpPassManager &passes, const Processor &processor,
                              llvm::StringRef name);

} // namespace rf
