//===- PrintVersion.h - What each tool answers to --version ---------------===//
#pragma once

#include "rf/Version.h"

#include "llvm/Config/llvm-config.h"
#include "llvm/Support/raw_ostream.h"

namespace rf {

inline void printVersion(llvm::raw_ostream &stream) {
  stream << "rf-mlir " RF_VERSION " (MLIR " LLVM_VERSION_STRING ")\n";
}

} // namespace rf
