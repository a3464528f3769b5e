//===- SourceFile.h - A program that a tool reads --------------------------===//
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/SourceMgr.h"

namespace rf {

/// Prints an error for text on which MLIR's parser would run out of stack, and for a newer format,
/// of whose syntax it would complain.
mlir::LogicalResult verifyText(const llvm::MemoryBuffer &file);

/// Parses and verifies a file, or the standard input for `-`. While it lives, diagnostics are
/// printed with their source lines.
class SourceFile {
public:
  explicit SourceFile(llvm::StringRef path);

  /// Null after an error.
  mlir::ModuleOp getModule() { return *module; }

private:
  mlir::MLIRContext context;
  llvm::SourceMgr sources;
  mlir::SourceMgrDiagnosticHandler handler;
  mlir::OwningOpRef<mlir::ModuleOp> module;
};

} // namespace rf
