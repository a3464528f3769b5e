//===- NativeModule.h - One program as optimized LLVM IR ------------------===//
#pragma once

#include "rf/Driver/Compiler.h"
#include "rf/Target/CPU/Processor.h"

#include "llvm/IR/Module.h"

namespace rf {

/// Defines the three symbols of rf/Runtime/ABI.h and no others.
struct NativeModule {
  /// Runs the passes that `source` has not been through yet.
  static mlir::FailureOr<NativeModule> from(mlir::ModuleOp source, const CompileOptions &options);

  Processor processor;
  std::string signature;
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::Module> module;
  /// For the target CUDA.
  std::string ptx;
};

} // namespace rf
