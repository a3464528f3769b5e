//===- NativeModule.h - Programs as optimized LLVM IR ---------------------===//
#pragma once

#include "Progress.h"
#include "rf/Driver/Compiler.h"
#include "rf/Target/CPU/Processor.h"

#include "llvm/IR/Module.h"

namespace rf {

/// Defines the symbol of rf/Runtime/Compiled.h and no other.
struct NativeModule {
  /// Runs the passes that `source` has not been through yet.
  static mlir::FailureOr<NativeModule> from(mlir::ModuleOp source, const CompileOptions &options,
                                            Progress &progress);

  std::string emitObject(Progress &progress);

  struct Entry {
    std::string name, signature;
  };

  Processor processor;
  std::vector<Entry> entries;
  std::unique_ptr<llvm::LLVMContext> context;
  std::unique_ptr<llvm::Module> module;
  /// For the target CUDA, that of the last entry.
  std::string ptx;
};

/// Leaves the function that findEntry chooses as the module's only program, and gives its name.
mlir::FailureOr<std::string> isolateEntry(mlir::ModuleOp module, llvm::StringRef name);

} // namespace rf
