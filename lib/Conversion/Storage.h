//===- Storage.h - Where tensors and lengths are in memory ----------------===//
#pragma once

#include "rf/Conversion/CodeBuilder.h"
#include "rf/IR/Dims.h"

namespace rf {

/// Positions along one dim.
struct Span {
  Value begin;
  /// Null for a single position.
  Value size;

  bool isPoint() const { return !size; }
};
using Box = llvm::SmallDenseMap<DimAttr, Span, 8>;
using PositionOf = function_ref<Value(DimAttr)>;

/// Gives the first position of `box`, which must outlive the result.
inline auto cornerOf(const Box &box) {
  return [&box](DimAttr dim) { return box.at(dim).begin; };
}

/// How an element is held in memory: bool as i8, and bf16 as its bits.
Type storageType(Type element);

/// The distance for rows of `size` elements. At a multiple of 1 KiB, they would compete for a few
/// sets of the cache.
inline int64_t spreadRows(int64_t size) { return size > 0 && size % 256 == 0 ? size + 16 : size; }

/// A tensor in a flat memref.
struct Buffer {
  /// Row-major, with the given width along each dim.
  static Buffer dense(CodeBuilder &b, Value memory, Type element, DimsRef dims, ValueRange widths);

  /// Null if the buffer lacks `dim`.
  Value strideAlong(DimAttr dim) const;
  Value address(CodeBuilder &b, PositionOf position) const;
  Value load(CodeBuilder &b, PositionOf position) const;
  void store(CodeBuilder &b, Value stored, PositionOf position) const;
  /// A strided memref over `axes`, which start at the corner of `box`.
  Value view(CodeBuilder &b, const Box &box, DimsRef axes) const;
  /// Sets the part within `box` to a value of the storage type.
  void fill(CodeBuilder &b, const Box &box, Value stored) const;

  Value memory;
  Type element;
  Value offset;
  /// The dims with a stride.
  Dims dims;
  SmallVector<Value> strides;
  /// For a packed tensor, and one over the members of buckets: the position along `dims[0]` at
  /// which each sequence or bucket starts.
  std::shared_ptr<const Buffer> rowStarts;
};

/// What the generated code knows at some point of the host function.
class Storage {
public:
  struct DynamicDim {
    Value extent;
    /// Set for a ragged dim.
    Buffer lengths;
    /// Where each bucket or packed sequence starts. Sequences have one more entry for their end.
    Buffer starts;
    /// Set for the members of buckets: their average number.
    Value average;
    /// Set for packed sequences: the sum of their lengths.
    Value total;
  };

  Value extent(CodeBuilder &b, DimAttr dim) const;
  SmallVector<Value> extents(CodeBuilder &b, DimsRef list) const;
  /// Where `dim` ends in a tensor over `space`.
  Value bound(CodeBuilder &b, DimAttr dim, DimsRef space, PositionOf position) const;
  /// The memory of a tensor that is stored, perhaps under other tags, with the tags of `tensor`.
  std::optional<Buffer> find(Value tensor) const;

  bool isMembers(DimAttr dim) const { return !dim.isStatic() && dims.at(dim).average; }
  /// All positions up to the extents.
  Box wholeBox(CodeBuilder &b, DimsRef list) const;

  using BoxVisitor = function_ref<void(const Box &)>;
  /// Cuts `box` into the parts where all `checked` dims are within their lengths, and the rest. It
  /// emits loops over the dims that those lengths vary over, so these are points in the valid
  /// parts.
  void splitAtLengths(CodeBuilder &b, Box box, DimsRef checked, BoxVisitor onValid,
                      BoxVisitor onPadding = {}) const;

  bool isOnGPU = false;
  /// See findSwitches.
  Dims switches;
  DenseMap<DimAttr, DynamicDim> dims;
  DenseMap<Value, Buffer> tensors;
};

/// The dims of a tensor over `space` that end at their lengths.
Dims raggedIn(DimsRef space);

/// An element of an integer buffer as an index.
Value toIndex(CodeBuilder &b, Value integer, Type element);

} // namespace rf
