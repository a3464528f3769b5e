//===- ViewBuilder.h - The shape and window ops as gathers ----------------===//
#pragma once

#include "rf/Transforms/TensorBuilder.h"

namespace rf {

/// Whether --rf-expand-views removes `op`.
inline bool isExpandedToViews(Operation *op) {
  return isa<ReshapeOp, SliceOp, PadOp, ConcatOp, StackOp, WindowOp, ConvOp, PoolOp, StftOp,
             MaskedSelectOp, MaskedScatterOp>(op);
}

/// Builds indices in the forms that the back end recognizes: `i64` arithmetic on iotas, constants
/// and sizes, without casts.
class ViewBuilder : public TensorBuilder {
public:
  using TensorBuilder::TensorBuilder;

  Value index(int64_t value) { return constant(value, getI64Type()); }
  Value index(Value integers);
  Value positions(DimAttr dim) { return iota(dim, getI64Type()); }
  /// Where `dim` ends in a tensor over `space`.
  Value end(DimAttr dim, DimsRef space, bool isUnmasked);

  /// Arithmetic on indices that folds constants and neutral operands.
  Value plus(Value lhs, Value rhs);
  Value minus(Value lhs, Value rhs);
  Value times(Value lhs, Value rhs);
  Value quotient(Value lhs, Value rhs);
  Value remainder(Value lhs, Value rhs);

  /// Between the positions along `dims` and one that counts row-major over their extents.
  Value flatten(ValueRange indices, DimsRef dims);
  SmallVector<Value> unflatten(Value flat, DimsRef dims);

  /// Whether an op that puts `fill` (null for 0) past the end of `along` must look at the padding.
  bool needsPadding(Value source, DimsRef along, bool isUnmasked, Value fill = {});
  /// `source` at `indices`, and `fill` (null for 0) outside its lengths or extents.
  Value read(Value source, ValueRange indices, DimsRef along, bool isUnmasked, Value fill = {});
  Value reshape(Value source, DimsRef along, DimsRef into, bool isUnmasked = false);

private:
  Value divide(ElementwiseKind kind, Value lhs, Value rhs);
  Value isInside(DimsRef space, ValueRange indices, DimsRef along, bool isUnmasked);
};

/// Each of these replaces the results of its op.
void expand(ViewBuilder &b, ReshapeOp op);
void expand(ViewBuilder &b, SliceOp op);
void expand(ViewBuilder &b, PadOp op);
void expand(ViewBuilder &b, ConcatOp op);
void expand(ViewBuilder &b, StackOp op);
void expand(ViewBuilder &b, WindowOp op);
void expand(ViewBuilder &b, ConvOp op);
void expand(ViewBuilder &b, PoolOp op);
void expand(ViewBuilder &b, StftOp op);
void expand(ViewBuilder &b, MaskedSelectOp op);
void expand(ViewBuilder &b, MaskedScatterOp op);

} // namespace rf
