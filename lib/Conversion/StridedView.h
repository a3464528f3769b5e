//===- StridedView.h - Tensors that are a strided part of some memory -----===//
#pragma once

#include "Storage.h"

namespace rf {

/// A number times the widths of some dynamic dims.
struct Count {
  /// The positions along `dims` together.
  static Count of(DimsRef dims);

  bool isOne() const { return factor == 1 && dynamic.empty(); }
  /// Whether it is no less than `other` for all widths but 0.
  bool covers(const Count &other) const;
  Value emit(CodeBuilder &b, const Storage &storage) const;

  int64_t factor = 0;
  Dims dynamic;
};

/// A stored tensor as seen through transposes, slices, splits, renames and merges.
class StridedView {
public:
  /// None if `tensor` has to be computed.
  static std::optional<StridedView> of(Value tensor, const Storage &storage);

  /// `dims`, outermost in memory first.
  Dims sort(DimsRef dims) const;
  /// The one stride that counts through `dims` in row-major order, without any padding between.
  std::optional<Count> flatten(DimsRef dims) const;
  /// The view, which has `dims`, with its strides. None if it moves along dynamic dims or backward.
  std::optional<Buffer> toBuffer(CodeBuilder &b, DimsRef dims) const;

  Value memory;
  int64_t offset = 0;

private:
  bool follow(GatherOp op);

  Buffer source;
  /// The dims of the stored tensor up to its last dynamic one, and the elements within that.
  Dims leading;
  int64_t innerSize = 1;
  llvm::SmallDenseMap<DimAttr, Count> strides;
  /// Set if the sequences along this dim follow each other without padding.
  DimAttr packed;
};

} // namespace rf
