//===- ABI.h - What compiled code calls -----------------------------------===//
//
// These act on the Context that is running on the calling thread. Those that can fail do not return
// to compiled code: they jump back into Context::run, which reports the error.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "rf/Runtime/Threads.h"

#include <array>
#include <span>

extern "C" {
/// MLIR's descriptor of a `memref<?xi8>`.
struct RFBytes {
  void *allocated, *aligned;
  int64_t offset, size, stride;
};

/// That of a strided memref over a batch, rows and columns.
struct RFMatrices {
  char *allocated, *aligned;
  int64_t offset;
  std::array<int64_t, 3> sizes, strides;
};

void _mlir_ciface_rf_input(RFBytes *result, int64_t input);
/// Allocates an output over the extents of its dims.
void _mlir_ciface_rf_output(RFBytes *result, int64_t output);
/// Memory that lasts until the slot is asked for again.
void _mlir_ciface_rf_workspace(RFBytes *result, int64_t slot, int64_t bytes);
/// The same, but what the slot holds is kept.
void _mlir_ciface_rf_grow_workspace(RFBytes *result, int64_t slot, int64_t bytes);
void _mlir_ciface_rf_swap_workspace(int64_t slot, int64_t other);
/// Memory that lasts until it is asked for again.
void _mlir_ciface_rf_staging(RFBytes *result, int64_t bytes);
/// The DimValue::lengths of a dim.
void _mlir_ciface_rf_dim_lengths(RFBytes *result, int64_t dim);
/// For a dim with one length per sequence: the int64 sums of the first 0, 1, ... and all lengths.
void _mlir_ciface_rf_dim_starts(RFBytes *result, int64_t dim);
/// The last of those sums.
int64_t _mlir_ciface_rf_dim_total(int64_t dim);
/// Binds a computed dim to the int64 lengths in a workspace slot.
void _mlir_ciface_rf_bind_dim(int64_t dim, int64_t slot);
/// Gives a dim the lengths of another, whose `per` dims are as large.
void _mlir_ciface_rf_copy_dim(int64_t dim, int64_t source);
int64_t _mlir_ciface_rf_dim_extent(int64_t dim);
/// How wide an input is stored along an axis, which may be more than the extent.
int64_t _mlir_ciface_rf_input_width(int64_t input, int64_t axis);
/// Fails with one of Signature::messages unless the byte at `condition` is true. The message's
/// int64 values are at `first` and `second`, which are null if it has fewer.
void _mlir_ciface_rf_check(int64_t message, const void *condition, const void *first,
                           const void *second);

/// Comes after each iteration of a loop, and lets the caller end a run that goes on and on.
void _mlir_ciface_rf_poll();
/// Hands the first outputs to the caller, and may return on another thread or never. The answers
/// are then the inputs that follow those of the signature.
void _mlir_ciface_rf_pause();
int64_t _mlir_ciface_rf_thread_count();

/// These go around each of Signature::kernels.
void _mlir_ciface_rf_begin_kernel();
void _mlir_ciface_rf_end_kernel(int64_t kernel);

// If there are Signature::constants, the entry runs once without inputs, to prepare the weights.

/// 1 in that run, else 0.
int64_t _mlir_ciface_rf_is_loading();
/// Memory which that run fills and all later ones read.
void _mlir_ciface_rf_constant(RFBytes *result, int64_t constant);
/// Says that the program will not ask for a weight again.
void _mlir_ciface_rf_release_weight(int64_t input);

// Only code for a GPU calls the rest. For such code, the memory above is the device's.

/// A copy on the device of constant data.
void _mlir_ciface_rf_upload(RFBytes *result, const void *host, int64_t bytes);
/// A copy on the host, once the device has got that far. It lasts until `device` is asked for
/// again.
void _mlir_ciface_rf_download(RFBytes *result, const void *device, int64_t bytes);
/// Starts `rf_kernel_N` for `tasks` tasks of about `work` element operations each. Its parameters
/// are these five, followed by the 64-bit words of `arguments`:
/// 1. The task of the grid's first team. It may take several grids to run all tasks.
/// 2. How many blocks form the team of each task. Only a kernel that `hasTeams` gets more than 1.
/// 3. For larger teams than 1, a zeroed 32-bit counter per team.
/// 4. Scratch memory, and
/// 5. its stride from team to team. For 0, scratch memory is shared memory from `sharedBytes` on.
void _mlir_ciface_rf_launch(int64_t kernel, const RFBytes *arguments, int64_t tasks, int64_t work,
                            int64_t scratchBytes, int64_t sharedBytes, int64_t hasTeams);
/// The bytes of staging memory that keep the device busy.
int64_t _mlir_ciface_rf_staging_limit();
/// `result = relu(lhs * rhs + residual + bias)`, with the parts that the bits of `epilogue` name.
/// No size is 0. Each matrix has the stride 1 from column to column, or, if it is `lhs` or `rhs`,
/// perhaps from row to row. The bias has the same elements in all rows.
void _mlir_ciface_rf_gemm_f32(const RFMatrices *lhs, const RFMatrices *rhs,
                              const RFMatrices *residual, const RFMatrices *bias,
                              const RFMatrices *result, int64_t epilogue);
/// Only `lhs` and `rhs` hold bf16, and the others f32.
void _mlir_ciface_rf_gemm_bf16(const RFMatrices *lhs, const RFMatrices *rhs,
                               const RFMatrices *residual, const RFMatrices *bias,
                               const RFMatrices *result, int64_t epilogue);
void _mlir_ciface_rf_gemm_f64(const RFMatrices *lhs, const RFMatrices *rhs,
                              const RFMatrices *residual, const RFMatrices *bias,
                              const RFMatrices *result, int64_t epilogue);

/// Runs `tasks` tasks of about `work` element operations each. Inside a task, a loop is parallel
/// only if the one around it was left serial, which `hasInnerLoops` allows.
void rf_parallel_for(rf::runtime::TaskBody body, void *captures, int64_t tasks, int64_t work,
                     int64_t scratchBytes, int64_t hasInnerLoops);
}

namespace rf::runtime {

/// The name of a program while it is lowered.
constexpr const char *kEntrySymbol = "rf_entry";

/// The most threads in a block, which fit whatever registers a kernel uses. Their number is a power
/// of two, and at least a warp.
constexpr int64_t kMaxBlockSize = 256;
/// A block gets a thread for so many element operations of its task.
constexpr int64_t kWorkPerThreadOfBlock = 8;
/// The most shared memory that all GPUs from sm_80 on give a block.
constexpr int64_t kMaxSharedBytes = 99 << 10;

/// The bits of a GEMM's epilogue.
constexpr int64_t kAddsResidual = 1, kAddsBias = 2, kAppliesRelu = 4;

struct Symbol {
  const char *name;
  void *address;
};
/// The functions above and those of Device.h and Emulator.h, for a JIT.
std::span<const Symbol> abiSymbols();

} // namespace rf::runtime
