//===- Densifier.h - Computes the padding of a tensor as ordinary data ----===//
#pragma once

#include "rf/Transforms/TensorBuilder.h"

namespace rf {

/// Each method takes `dense`, a list of ragged dims, and swaps each of them for a dim that is as
/// long as its extent. A dim whose lengths vary over one of them is swapped too, but stays ragged.
class Densifier {
public:
  explicit Densifier(TensorBuilder &builder) : b(builder) {}

  /// Replaces the results of `op` by those of a copy that runs over the padding too. Where that
  /// needs the padding of what a loop carries, an `unmasked` gather is left to read it.
  void runOnPadding(Operation *op, DimsRef dense);

private:
  DimAttr swap(DimAttr dim, DimsRef dense);
  Dims swap(DimsRef dims, DimsRef dense);

  /// The tensor with what its producers would compute in its padding.
  Value densify(Value tensor, DimsRef dense);
  Value recompute(OpResult tensor, DimsRef dense);
  Value recomputeGather(GatherOp op, DimsRef dense);
  Value recomputeMarker(Operation *op, DimsRef dense);
  /// A mask over `to` of the positions that a tensor over `from` has.
  Value isValid(DimsRef from, DimsRef to);
  Operation *clone(Operation *op, DimsRef dense);

  TensorBuilder &b;
  /// Keyed by a dim or a tensor, and the dense dims that it depends on.
  DenseMap<std::pair<DimAttr, ArrayAttr>, DimAttr> swapped;
  DenseMap<std::pair<Value, ArrayAttr>, Value> densified;
};

} // namespace rf
