//===- GemmPlan.h - A kernel of matmuls as calls of a library's GEMM ------===//
#pragma once

#include "StridedView.h"

namespace rf {

/// The dims of matmuls whose lengths let each be one batch of equal products of matrices.
struct GemmShape {
  /// None for an attention or integers, or if any lengths matter but those of one dim of the rows
  /// or depth.
  static std::optional<GemmShape> of(KernelOp kernel);

  Dims batch, rows, columns, depth;
  /// The dim that ends at each sequence's length, or null.
  DimAttr ragged;
  /// Whether that is part of the depth, as for the gradient of a weight.
  bool sumsFrames = false;
};

/// A batch of matrices that a GEMM can use where it is.
struct StoredMatrices {
  Value memory;
  int64_t offset;
  /// From matrix to matrix, from row to row and from column to column.
  std::array<Count, 3> strides;
};

/// An operand or a result without StoredMatrices goes through staging memory.
struct GemmPlan : GemmShape {
  GemmPlan(const GemmShape &shape, KernelOp kernel, const Storage &storage);

  struct Call {
    MatmulOp op;
    std::optional<StoredMatrices> lhs, rhs, residual, bias, result;
    bool appliesRelu = false;
    /// The tensor that the call computes, and the op that stores it if `result` is set.
    Value value;
    KeepOp keep;
  };

  SmallVector<Call, 1> calls;
  /// What is left to a generated kernel.
  SmallVector<KeepOp> epilogue;

private:
  void chooseOrders(MatmulOp op);
  std::optional<StoredMatrices> find(Value tensor, DimsRef down, DimsRef across) const;
  /// The same, if the elements of each row are neighbors.
  std::optional<StoredMatrices> findRows(Value tensor) const;
  bool absorb(Call &call, Operation *op) const;
  Call plan(MatmulOp op) const;

  const Storage &storage;
};

} // namespace rf
