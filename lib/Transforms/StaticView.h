//===- StaticView.h - Slices, splits and renamings of static dims ---------===//
#pragma once

#include "rf/Transforms/TensorBuilder.h"

namespace rf {

/// What a gather does whose indices are linear in static positions and always in range.
class StaticView {
public:
  static std::optional<StaticView> match(GatherOp op);
  /// Reads `merged` at the row-major position along `parts`.
  static StaticView split(DimAttr merged, DimsRef parts);

  /// Reads `dims` at one position, which is counted in row-major order.
  static StaticView point(DimsRef dims, int64_t position);

  /// The dims that it removes, and those that it adds.
  Dims along() const;
  Dims added() const;
  /// Whether it reads some dim at one position.
  bool hasPoint() const;

  /// This view of the result of `inner`, as one of its source.
  StaticView after(const StaticView &inner) const;
  /// The same for a merge of static dims. None if a position would carry from one part to the next.
  std::optional<StaticView> afterMerge(DimAttr merged, DimsRef parts) const;

  /// Leaves out the dims that `tensor` lacks.
  Value apply(TensorBuilder &b, Value tensor) const;

private:
  struct Index {
    llvm::SmallMapVector<DimAttr, int64_t, 2> steps;
    int64_t constant = 0;

    bool staysWithin(DimAttr dim) const;
  };

  llvm::SmallMapVector<DimAttr, Index, 2> axes;
};

} // namespace rf
