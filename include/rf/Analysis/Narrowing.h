//===- Narrowing.h - Which products take a lower precision ----------------===//
#pragma once

#include "rf/IR/Dims.h"
#include "rf/IR/Precision.h"

namespace rf {

/// A channel of weights in int8 is scaled to reach this magnitude.
constexpr float kLargestInt8Weight = 127;

/// The rules of `--rf-choose-precision`, for a function in core ops.
class Narrowing {
public:
  explicit Narrowing(func::FuncOp function);

  struct Choice {
    Precision precision = Precision::F32;
    /// For Int8: the number of the operand that holds the weights.
    unsigned weights = 0;
  };
  Choice choose(MatmulOp op) const;
  /// Whether its values become `bf16`.
  bool narrows(AttentionOp op) const;

private:
  bool isWeights(Value tensor, Value other) const;
  bool takesIntegers(Value rows, Value weights, DimsRef over) const;

  Precision wanted;
  DenseSet<Value> constants, tables, logarithmOperands;
  DenseMap<Operation *, AttentionOp> scoreProducts;
};

/// The gather behind the renames of `operand`, and behind its quantization if it is `ui8`, or null.
GatherOp findGather(Value operand);

/// Whether that gather has more elements than a split would give it.
bool isWindows(Value operand);

} // namespace rf
