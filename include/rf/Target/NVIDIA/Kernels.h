//===- Kernels.h - NVVM kernels as PTX, or as code for the emulator -------===//
#pragma once

#include "llvm/IR/Module.h"
#include "llvm/Support/Error.h"

namespace rf {

constexpr llvm::StringLiteral kDefaultArchitecture = "sm_80";

/// In the CUDA toolkit, which may be missing.
std::string getLibdevicePath();

/// Links the kernels with libdevice if they call it, and optimizes them for `architecture`.
llvm::Expected<std::string> compileToPTX(llvm::Module &kernels, llvm::StringRef architecture);

/// Optimizes the kernels as for a GPU and moves them into `host`, where they call the functions of
/// rf/Runtime/Emulator.h, and the C library in place of libdevice. Gives their EmulatedKernel
/// table.
llvm::Expected<llvm::GlobalVariable *> moveToEmulator(std::unique_ptr<llvm::Module> kernels,
                                                      llvm::Module &host);

} // namespace rf
