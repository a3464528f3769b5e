//===- PTX.h - The optimization that a GPU and the emulator share ---------===//
#pragma once

#include "rf/Target/NVIDIA/Kernels.h"

#include "llvm/Target/TargetMachine.h"

namespace rf {

/// Gives the machine that the module is now made for.
llvm::Expected<std::unique_ptr<llvm::TargetMachine>>
optimizeKernels(llvm::Module &kernels, llvm::StringRef architecture, bool linksLibdevice);

} // namespace rf
