//===- ABI.h - What compiled code calls -----------------------------------===//
//
// These act on the Context that is running on the calling thread. Those that can fail do not return
// to compiled code: they jump back into Context::run, which reports the error.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "rf/Runtime/Threads.h"

#include <span>

extern "C" {
/// MLIR's descriptor of a `memref<?xi8>`.
struct RFBytes {
  void *allocated, *aligned;
  int64_t offset, size, stride;
};

// NOLINTBEGIN(bugprone-reserved-identifier): MLIR chooses the prefix.
void _mlir_ciface_rf_input(RFBytes *result, int64_t input);
/// Allocates an output over the extents of its dims.
void _mlir_ciface_rf_output(RFBytes *result, int64_t output);
/// Memory that lasts until the slot is asked for again.
void _mlir_ciface_rf_workspace(RFBytes *result, int64_t slot, int64_t bytes);
/// The DimValue::lengths of a dim.
void _mlir_ciface_rf_dim_lengths(RFBytes *result, int64_t dim);
/// Binds a computed dim to the int64 lengths in a workspace slot.
void _mlir_ciface_rf_bind_dim(int64_t dim, int64_t slot);
int64_t _mlir_ciface_rf_dim_extent(int64_t dim);
/// How wide an input is stored along an axis, which may be more than the extent.
int64_t _mlir_ciface_rf_input_width(int64_t input, int64_t axis);
/// Fails with one of Signature::messages.
void _mlir_ciface_rf_fail(int64_t message, int64_t first, int64_t second);
// NOLINTEND(bugprone-reserved-identifier)

/// Runs `tasks` tasks of about `work` element operations each. Inside a task, a loop is parallel
/// only if the one around it was left serial, which `hasInnerLoops` allows.
void rf_parallel_for(rf::runtime::TaskBody body, void *captures, int64_t tasks, int64_t work,
                     int64_t scratchBytes, int64_t hasInnerLoops);
}

namespace rf::runtime {

/// The symbols that a compiled program defines.
constexpr const char *kEntrySymbol = "rf_entry";
constexpr const char *kSignatureSymbol = "rf_signature";

struct Symbol {
  const char *name;
  void *address;
};
/// The functions above, for a JIT.
std::span<const Symbol> abiSymbols();

} // namespace rf::runtime
