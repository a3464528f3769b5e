//===- Emulator.h - What NVIDIA kernels call when they run on the CPU -----===//
//
// The environment variable RF_EMULATOR_ORDER=reversed runs blocks, warps and threads backward.
//
//===----------------------------------------------------------------------===//
#pragma once

#include <cstddef>
#include <cstdint>

namespace rf::runtime {

struct EmulatedKernel {
  const char *name;
  /// Runs one thread, given the addresses of the parameters.
  void (*run)(void **parameters);
};

/// The special registers that rf_emulator_register reads.
enum class Register : uint8_t { Thread, BlockSize, Block };

} // namespace rf::runtime

extern "C" {
int32_t rf_emulator_register(int32_t which);
void rf_emulator_barrier();
/// A butterfly shuffle of a whole warp.
int32_t rf_emulator_shuffle(int32_t value, int32_t laneMask);
/// `mma.sync` of a whole warp, in the shape m16n8k16 for bf16 or else m16n8k32 for u8 times s8. It
/// takes the thread's 4 registers of A, 2 of B and 4 of C, and replaces the last ones by D.
void rf_emulator_multiply(uint32_t *registers, int32_t isBF16);
/// Lets the other blocks of a cooperative launch run.
void rf_emulator_sleep();
/// The device address of the block's shared memory.
void *rf_emulator_shared();
/// Where an access to the device goes. It fails unless it is aligned and within one allocation.
void *rf_emulator_access(void *device, int64_t bytes, int64_t alignment);

// These let a program that uses a library try its path for device inputs.
#pragma GCC visibility push(default)
/// New device memory that is never freed, or null.
void *rf_emulator_upload(const void *host, size_t bytes);
/// Gives 0, or 1 if that is not device memory.
int rf_emulator_download(void *host, const void *memory, size_t bytes);
#pragma GCC visibility pop
}
