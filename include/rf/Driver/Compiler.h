//===- Compiler.h - From a program at any stage to native code ------------===//
//
// These functions change the module, and report failures as diagnostics.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "rf/IR/Precision.h"
#include "rf/Runtime/Compiled.h"

#include "mlir/IR/BuiltinOps.h"

namespace rf {

enum class Target : uint8_t { CPU, CUDA, CUDAEmulator };

struct CompileOptions {
  /// The functions to compile. If empty: all programs for a library, and else that of findEntry.
  std::vector<std::string> entries;
  /// See Processor::find. If empty: what `--rf-to-cpu` recorded, else `baseline` for the host code
  /// of a GPU and `native` for all other.
  std::string cpu;
  Target target = Target::CPU;
  /// Of the GPU; `sm_80` if empty.
  std::string architecture;
};

enum class Artifact : uint8_t { Executable, SharedLibrary, Object, LLVM, PTX, Graph };

struct Output {
  Artifact artifact = Artifact::Executable;
  /// `-` is the standard output.
  std::string path;
  /// For a library: its header, and the prefix of the names in it. If empty, they follow from
  /// `path`.
  std::string header, prefix;
  /// If `shrunkWeights` is set, what shrinkWeights makes of the file `weights` goes there.
  std::string weights, shrunkWeights;
};

/// Like setPrecision, but fails if the types of a program's products are already fixed.
mlir::LogicalResult requestPrecision(mlir::ModuleOp module, Precision precision);

/// After a failure, existing files are unchanged.
mlir::LogicalResult compileToFile(mlir::ModuleOp module, const CompileOptions &options,
                                  const Output &output);

/// Code in this process, with what a runtime::Program needs.
struct LoadedCode {
  runtime::CompiledEntry entry{};
  /// Unloads the code.
  std::shared_ptr<void> owner;
};

mlir::FailureOr<LoadedCode> compileInProcess(mlir::ModuleOp module, const CompileOptions &options);

} // namespace rf
