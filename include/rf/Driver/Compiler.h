//===- Compiler.h - From a program at any stage to native code ------------===//
//
// These functions change the module, and report failures as diagnostics.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "rf/Runtime/Device.h"

#include "mlir/IR/BuiltinOps.h"

namespace rf {

enum class Target : uint8_t { CPU, CUDA, CUDAEmulator };

struct CompileOptions {
  /// See findEntry.
  std::string entry;
  /// See Processor::find. If empty: what `--rf-to-cpu` recorded, else `baseline` for the host code
  /// of a GPU and `native` for all other.
  std::string cpu;
  Target target = Target::CPU;
  /// Of the GPU; `sm_80` if empty.
  std::string architecture;
  /// The CPU has only F32.
  runtime::Precision precision = runtime::Precision::F32;
};

enum class Artifact : uint8_t { Executable, SharedLibrary, Object, LLVM, PTX };

/// Writes `path`, or the standard output for `-`. After a failure an existing file is unchanged.
mlir::LogicalResult compileToFile(mlir::ModuleOp module, const CompileOptions &options,
                                  Artifact artifact, llvm::StringRef path);

/// Code in this process, with what a runtime::Program needs.
struct LoadedCode {
  std::string signature;
  void (*entry)() = nullptr;
  runtime::DeviceCode device{};
  /// Unloads the code.
  std::shared_ptr<void> owner;
};

mlir::FailureOr<LoadedCode> compileInProcess(mlir::ModuleOp module, const CompileOptions &options);

} // namespace rf
