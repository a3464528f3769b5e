//===- Summary.h - What to tell users about a kernel ----------------------===//
#pragma once

#include "rf/IR/Dims.h"

namespace rf {

/// Whether `op` runs as a kernel of its own in each call.
bool isLaunched(Operation *op);

/// The operands of `op`, and if it is an `rf.kernel`, what its body uses from outside.
SetVector<Value> readBy(Operation *op);

struct KernelSummary {
  explicit KernelSummary(Operation *kernel);

  /// As in `matmul, add, relu`, without the arithmetic of indices.
  std::string ops;
  /// The path of the RF module and the `file:line` of its chief op. Either may be empty.
  std::string module, location;
};

/// `factor` for each valid position over `dims`, but for no more than `limit` has.
struct WorkTerm {
  int64_t factor;
  Dims dims;
  std::optional<Dims> limit;
};

/// The operations of a kernel's products.
SmallVector<WorkTerm, 0> countFlops(Operation *kernel);
/// The size of the tensors that it reads and writes, each counted once.
SmallVector<WorkTerm, 0> countBytes(Operation *kernel);

} // namespace rf
