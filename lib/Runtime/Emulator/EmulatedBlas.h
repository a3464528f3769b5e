//===- EmulatedBlas.h - cuBLASLt in plain loops ---------------------------===//
#pragma once

#include "../CUDA/Blas.h"
#include "Memory.h"

namespace rf::runtime::emulator {

const cuda::Blas &emulatedBlas();

/// Calls `action` while no one else uses the device. False if no context is current.
bool withDeviceMemory(const std::function<void(Memory &)> &action);

} // namespace rf::runtime::emulator
