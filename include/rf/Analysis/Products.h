//===- Products.h - Sees products of tensors as products of matrices ------===//
#pragma once

#include "rf/IR/Dims.h"

namespace rf {

/// One side of a matrix: positions along `major`, each with all those of the static `minors`.
struct MatrixAxis {
  Dims dims() const;
  /// The rows or columns that a position along `major` stands for.
  int64_t inner() const;
  /// `sequences`, if set, and `dims()`.
  Dims allDims() const;
  /// Whether the `sequences` have lengths of their own.
  bool isRagged() const { return sequences && major.getPer() == DimsRef(sequences); }

  DimAttr major;
  Dims minors;
  /// If set, the positions along `major` for all along this dim follow each other.
  DimAttr sequences;
};

/// An `rf.matmul` as matrices: `rows` by `depth` on the left, `depth` by `columns` on the right.
struct MatmulLayout {
  /// None if it is not worth tiles, or if its lengths make it no product of matrices.
  static std::optional<MatmulLayout> of(Value lhs, Value rhs, DimsRef over);
  static std::optional<MatmulLayout> of(MatmulOp op);

  /// How many positions along `columns.major` a tile has.
  int64_t columnTile() const;
  /// The dim of the depth that packed weights of a narrow type cut into words. Null if words would
  /// reach from one of its runs into the next.
  DimAttr findWordDim(Type operand) const;
  /// The order in which a result is best stored.
  Dims resultOrder() const;

  /// The result's dims along which each position is a product of its own.
  Dims grid;
  MatrixAxis rows, columns, depth;
  /// The summed dims that are not part of `depth`, parents first.
  Dims outerDepth;
};

/// Whether `tensor` is a merge of words and of their parts, which are innermost in its source.
bool isMergeOfWords(Value tensor);

/// Whether two matmuls have an operand in common and the same tiles, so that they can share a
/// kernel.
bool areSiblings(MatmulOp a, MatmulOp b);

/// A matmul of queries and keys that an attention computes block by block.
struct ScoreProduct {
  MatmulOp op;
  Value rowSide, columnSide;
  DimAttr column;
  /// Null if `column` is the key dim. Otherwise a gather whose index grows by 1 from key to key and
  /// by `queryStep` from query to query, so that a block needs only a band of the product.
  GatherOp shift;
  int64_t queryStep = 0;
};

struct AttentionLayout {
  static std::optional<AttentionLayout> of(Value scores, Value values, DimAttr key);
  static std::optional<AttentionLayout> of(AttentionOp op);

  /// Those products within the scores of `op` that nothing else reads.
  SmallVector<ScoreProduct> findProducts(AttentionOp op) const;
  Dims resultOrder() const;

  Dims grid;
  DimAttr query, key;
  /// The static dims that only the values have.
  Dims columns;
};

/// The matmuls within `block` that are part of the kernel of an attention.
DenseMap<Operation *, AttentionOp> findScoreProducts(Block &block);

} // namespace rf
