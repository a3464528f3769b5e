//===- Views.h - Gathers whose indices follow from the position -----------===//
#pragma once

#include "rf/IR/Dims.h"

namespace rf {

/// An index tensor as a sum of multiples of positions, a constant, and multiples of other tensors.
/// Only i64 arithmetic is taken apart, as narrower types wrap where an address would not.
struct LinearIndex {
  explicit LinearIndex(Value indices);

  int64_t stepAlong(DimAttr dim) const { return steps.lookup(dim); }
  /// The dims along which the index depends on data.
  Dims indirectDims() const;

  llvm::SmallMapVector<DimAttr, int64_t, 2> steps;
  int64_t constant = 0;
  SmallVector<std::pair<Value, int64_t>, 1> others;
  /// The arithmetic that was taken apart.
  SmallVector<Operation *> ops;

private:
  void add(Value term, uint64_t factor);
};

/// The dim that a gather makes by counting through its `along` dims in row-major order, or null.
DimAttr matchMerge(GatherOp op);

/// The same, if the source is in memory with those dims as neighbors. A position along the merged
/// dim is then one along the last of them that is longer than 1.
DimAttr matchFlatMerge(GatherOp op);

/// A tensor as another one whose static dims may have other tags, and whose order may differ.
struct Renamed {
  explicit Renamed(Value outer);

  /// The dim of `tensor` that is called `dim` outside.
  DimAttr toSource(DimAttr dim) const;

  Value tensor;
  /// What its dims are called outside, in its order.
  Dims dims;
};

/// Whether `run` are neighbors in `order`, in their order. Dims of size 1 do not count.
bool isRunIn(DimsRef run, DimsRef order);

/// The product of the sizes of the static ones among `dims`, which stops at 2^62.
int64_t staticVolume(DimsRef dims);

bool areStatic(DimsRef dims);

Dims withoutUnitDims(DimsRef dims);

Value skipTransposes(Value tensor);

/// The tensors over static dims that depend on nothing but constants and unchanging weights.
DenseSet<Value> findConstants(func::FuncOp function);

} // namespace rf
