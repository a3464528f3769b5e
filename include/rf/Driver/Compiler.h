//===- Compiler.h - From a program at any stage to native code ------------===//
//
// These functions change the module, and report failures as diagnostics.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "mlir/IR/BuiltinOps.h"

namespace rf {

struct CompileOptions {
  /// See findEntry.
  std::string entry;
  /// An LLVM processor name or `native`. If empty: what `--rf-to-cpu` recorded, else `native`.
  std::string cpu;
};

enum class Artifact : uint8_t { Executable, SharedLibrary, Object, LLVM };

/// Writes `path`, or the standard output for `-`. After a failure an existing file is unchanged.
mlir::LogicalResult compileToFile(mlir::ModuleOp module, const CompileOptions &options,
                                  Artifact artifact, llvm::StringRef path);

/// Code in this process, with what a runtime::Program needs.
struct LoadedCode {
  std::string signature;
  void (*entry)() = nullptr;
  /// Unloads the code.
  std::shared_ptr<void> owner;
};

mlir::FailureOr<LoadedCode> compileInProcess(mlir::ModuleOp module, const CompileOptions &options);

} // namespace rf
