//===- CodeCache.h - Compiled code on disk --------------------------------===//
#pragma once

#include "rf/Driver/Compiler.h"

#include "llvm/Support/Error.h"

namespace rf {

/// What compiling a program gives. Only `object` may hold null bytes.
struct CompiledCode {
  std::string diagnostics, object;
};

/// The file for one compilation in the user's cache. Any number of processes may use it at once.
class CacheEntry {
public:
  /// Creates the cache's folder. Gives nothing if the user has turned the cache off.
  static llvm::Expected<std::optional<CacheEntry>> find(mlir::ModuleOp module,
                                                        const CompileOptions &options);

  /// Gives nothing if the file is missing or damaged.
  std::optional<CompiledCode> read() const;
  /// Replaces the file in one step, and removes those unused longest if the cache is full.
  llvm::Error write(const CompiledCode &code) const;

private:
  CacheEntry(std::string folder, std::string key)
      : folder(std::move(folder)), key(std::move(key)) {}

  std::string getPath() const;

  std::string folder, key;
};

} // namespace rf
