//===- KernelGraph.h - Groups stages into kernels -------------------------===//
#pragma once

#include "rf/Kernels/Stage.h"

#include "llvm/ADT/SetVector.h"

namespace rf {

/// A kernel, or one op of the host.
struct Unit {
  /// The stored ops of a kernel in their order, or the host's op.
  SmallVector<Operation *> ops;
  Dims parallel;
  /// The indices of the units that must run earlier.
  llvm::SmallSetVector<unsigned, 4> needs;

  bool isAtLoad = false;

  bool isKernel() const { return isStored(ops.front()); }
};

/// All ops of `block` but the inlined ones, in an order in which they can run.
std::vector<Unit> groupIntoUnits(Block &block, bool hasLoadTime);

} // namespace rf
