//===- Schedule.h - The tasks and loops of a kernel -----------------------===//
#pragma once

#include "Storage.h"
#include "rf/Kernels/Stage.h"

namespace rf {

/// Stages that run in one loop nest.
struct Sweep {
  SmallVector<const Stage *> stages;
  /// Outermost first. A target turns the last one that is not a point into vectors.
  Dims loops;
  /// If set, the sweep is cut along this dim into parallel chunks of at least `chunkSize`
  /// positions.
  DimAttr chunked;
  int64_t chunkSize = 0;
};

/// Depends on static sizes alone, so a sequence's result does not depend on its batch or on the
/// number of threads.
struct Schedule {
  Schedule(KernelOp kernel, const Storage &storage);
  Schedule(const Schedule &) = delete;

  std::vector<Stage> stages;
  /// The parallel dims, outermost first.
  Dims grid;
  /// How many positions along each of them a task covers.
  llvm::SmallDenseMap<DimAttr, int64_t> tiles;
  /// The order in which a task stores the values that do not leave it.
  Dims localOrder;
  SmallVector<Sweep> sweeps;
};

/// The positions that one step of a vector loop is taken to cover.
constexpr int64_t kLanes = 16;

} // namespace rf
