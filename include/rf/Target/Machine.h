//===- Machine.h - Runs LLVM for a target ---------------------------------===//
#pragma once

#include "llvm/Target/TargetMachine.h"

namespace rf {

/// Null if LLVM was built without that architecture.
std::unique_ptr<llvm::TargetMachine> createMachine(const llvm::Triple &triple, llvm::StringRef cpu,
                                                   llvm::StringRef features);

/// `pipeline` is as for `opt -passes=`.
void runPasses(llvm::Module &module, llvm::TargetMachine &machine, llvm::StringRef pipeline);

std::string emitCode(llvm::Module &module, llvm::TargetMachine &machine,
                     llvm::CodeGenFileType type);

} // namespace rf
