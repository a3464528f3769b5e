//===- Stage.h - What it takes to compute one stored value ----------------===//
#pragma once

#include "rf/IR/Dims.h"

namespace rf {

/// Whether `op` is as `--rf-to-core` leaves it, or an `rf.keep`.
bool isCore(Operation &op);

/// Compiled code can only pause with its first results.
LogicalResult verifyPause(func::FuncOp function);

/// Whether `--rf-plan-memory` gives the results of `op` their places.
inline bool hasSlots(Operation *op) {
  return isa<KernelOp, BucketizeOp, CumsumOp, SortOp, SearchSortedOp, WhileOp>(op);
}

/// Roughly the vector instructions that an inlined op takes.
unsigned costOf(Operation *op);

/// How a stage finds its position along one axis of a tensor.
struct AxisIndex {
  /// The dims of the stage that the position varies over.
  Dims varies;
  /// Those along which it moves by 1, and those along which it is computed from data.
  Dims unit, indirect;

  static AxisIndex along(DimAttr dim) { return {{dim}, {dim}, {}}; }
};

struct Read {
  /// The dims of the stage that the address varies over, outermost in memory first.
  Dims varyingDims() const;
  /// The dims along which consecutive positions are neighbors in memory.
  Dims contiguousDims() const;

  Value tensor;
  /// One per dim of the tensor.
  SmallVector<AxisIndex, 4> axes;
  /// The tensor's dims along which a gather chooses the position.
  Dims gathered;
  /// Whether some of them are read as one; see matchFlatMerge.
  bool isMerged = false;
};

/// Whether an op outside all kernels needs `tensor` in memory.
bool isReadByHost(Value tensor);

/// Whether something other than a kernel at load reads `tensor`.
bool isReadInCalls(Value tensor);

/// A stored op, with the inlined ops that lead to it.
struct Stage {
  explicit Stage(Operation *op);

  Value source() const { return op->getOperand(0); }
  Value result() const { return op->getResult(0); }
  /// The dims that the stage loops over.
  DimsRef space() const { return dimsOf(isSerial ? result() : source()); }
  bool accumulates() const { return isa<ReduceOp>(op) && !isSerial; }
  Dims reduced() const { return subtract(space(), dimsOf(result())); }

  Operation *op;
  /// The tensors that it loads.
  SmallVector<Read, 0> reads;
  /// The values of dims that its ops take.
  SmallVector<Value> dimValues;
  /// The sum of costOf.
  unsigned cost = 1;
  /// Set by a schedule for a reduction in which each element of the result runs a loop of its own.
  bool isSerial = false;
};

} // namespace rf
