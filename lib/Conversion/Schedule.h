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
  /// Tensors whose part for the next task this sweep fetches while it computes.
  SmallVector<Value> prefetched;
};

/// The order of a reduction follows from sizes alone, so its result does not depend on the number
/// of threads.
struct Schedule {
  /// What a schedule may rely on for its speed, though not for its results.
  struct Guesses {
    bool batchFillsVectors = true, bucketsAreSmall = true;
  };
  Schedule(KernelOp kernel, const Storage &storage, Guesses guesses);
  Schedule(const Schedule &) = delete;

  /// Of the ragged dims of `space`, those whose loops end at their lengths, and the others.
  Dims cutIn(DimsRef space) const { return subtract(raggedIn(space), maskedIn(space)); }
  Dims maskedIn(DimsRef space) const;

  std::vector<Stage> stages;
  /// Set if vectors run across a batch that is innermost in memory. The lanes then have unequal
  /// lengths, so each element tests whether it is valid.
  DimAttr maskedBatch;
  /// Set if vectors run across a batch, masked or not, although there are other dims.
  DimAttr batchInLanes;
  /// The members of buckets that serial stages reduce, in a scalar loop for each result.
  Dims serialMembers;
  /// The parallel dims, outermost first.
  Dims grid;
  /// How many positions along each of them a task covers.
  llvm::SmallDenseMap<DimAttr, int64_t> tiles;
  /// The parallel dims, innermost first, whose tiles shrink at run time to keep a task near
  /// kTaskSize. That changes no result, since each position along them is computed on its own.
  Dims elastic;
  /// The order in which a task stores the values that do not leave it.
  Dims localOrder;
  SmallVector<Sweep> sweeps;
};

/// The positions that one step of a vector loop is taken to cover.
constexpr int64_t kLanes = 16;
/// The elements of a task that is worth its overhead and stays in the first-level cache.
constexpr int64_t kTaskSize = 4096;

} // namespace rf
