//===- Stage.h - What it takes to compute one stored value ----------------===//
#pragma once

#include "rf/IR/Dims.h"

namespace rf {

/// Roughly the vector instructions that an inlined op takes.
unsigned costOf(Operation *op);

/// How a stage finds its position along one axis of a tensor.
struct AxisIndex {
  /// The dims of the stage that the position varies over.
  Dims varies;
  /// Whether the position is that along `varies[0]`, and not computed from data.
  bool isDirect = true;
};

struct Read {
  Value tensor;
  /// One per dim of the tensor.
  SmallVector<AxisIndex, 4> axes;
  /// The tensor's dims along which a gather chooses the position.
  Dims gathered;
};

/// An `rf.reduce` or `rf.keep`, with the inlined ops that lead to it.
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
