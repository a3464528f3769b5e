//===- LoopNest.h - A linalg op as scalar code on flat addresses ----------===//
#pragma once

#include "rf/Target/Lanes.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace rf {
using namespace mlir;

struct LoopNest {
  /// Null if the op has a form that only scalar loops take. Builds the addresses of the operands
  /// at the insertion point.
  static std::unique_ptr<LoopNest> from(ImplicitLocOpBuilder &b, linalg::LinalgOp op);

  void setIndex(Lanes &lanes, size_t loop, Value at);
  /// Has the lanes run along the last loop; see Lanes::spread.
  void spread(Lanes &lanes, Value first, int64_t count, Value remaining);

  /// One neutral vector per reduction.
  SmallVector<Value> startAccumulators(ImplicitLocOpBuilder &b, int64_t width);
  /// Emits an iteration, and adds its terms to the accumulators. Without any, gives the terms.
  SmallVector<Value> accumulate(ImplicitLocOpBuilder &b, Lanes &lanes, ValueRange accumulators);
  /// Combines the halves of each accumulator until it has `width` lanes.
  SmallVector<Value> fold(ImplicitLocOpBuilder &b, SmallVector<Value> accumulators, int64_t width);
  void addToMemory(Lanes lanes, ValueRange partials);

  struct Loop {
    Value size;
    bool isReduction;
    /// Whether some operand's rows along the last loop follow each other in memory along this one.
    bool hasAdjacentRows = false;
  };
  struct Reduction {
    /// What one iteration adds; a value of `body` or from outside.
    Value term;
    vector::CombiningKind kind;
  };

  SmallVector<Loop> loops;
  SmallVector<Reduction> reductions;
  /// One iteration but for its reductions. Its arguments are the loops' indices.
  Block body;
  /// Adds partial results to memory. Its arguments are the indices, then one value per reduction.
  Block update;
  /// The only store of `body`, if it is contiguous and the function never reads what it writes.
  memref::StoreOp finalStore;
  /// Whether each operand is contiguous or constant along the last loop.
  bool isContiguous = true;
  /// Whether `body` has a loop whose bounds vary along the last one, which takes a single lane.
  bool hasVaryingLoop = false;
  /// Whether the lanes may take different sides of a branch in `body`.
  bool hasVaryingBranch = false;
};

/// One step of a reduction, on scalars or vectors. For `maxnumf` the accumulator must not be NaN.
Value combine(ImplicitLocOpBuilder &b, vector::CombiningKind kind, Value accumulator, Value term);

} // namespace rf
