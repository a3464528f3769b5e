//===- LoopNest.h - A linalg op as scalar code on flat addresses ----------===//
#pragma once

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace rf {
using namespace mlir;

struct LoopNest {
  /// Null if the op has a form that only scalar loops take. Builds the addresses of the operands
  /// at the insertion point.
  static std::unique_ptr<LoopNest> from(ImplicitLocOpBuilder &b, linalg::LinalgOp op);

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
};

/// One step of a reduction, on scalars or vectors. For `maxnumf` the accumulator must not be NaN.
Value combine(ImplicitLocOpBuilder &b, vector::CombiningKind kind, Value accumulator, Value term);

/// The value that leaves a reduction unchanged.
TypedAttr neutralElement(vector::CombiningKind kind, Type type);

} // namespace rf
