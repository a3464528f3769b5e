//===- MatmulPlan.h - How a kernel of matmuls reads its operands ----------===//
#pragma once

#include "Storage.h"
#include "rf/Analysis/Products.h"

namespace rf {

/// A tensor that is a matrix in memory.
struct StoredMatrix {
  Buffer buffer;
  /// From row to row, or from column to column if it `isTransposed`.
  Value stride;
  bool isTransposed = false;
};

struct MatmulPlan : MatmulLayout {
  MatmulPlan(const MatmulLayout &layout, KernelOp kernel, CodeBuilder &b, const Storage &storage);

  struct Product {
    bool readsRightInPlace() const { return packing || (right && !right->isTransposed); }

    Value lhs, rhs, result;
    std::optional<StoredMatrix> left, right;
    /// The merges by which `--rf-arrange-products` presents the right side as tiles, or null. Only
    /// a narrow one has words.
    GatherOp packing, words;
  };

  int64_t tileWidth() const { return tileColumns * columns.inner(); }

  SmallVector<Product, 1> products;
  /// The elements of an operand that are multiplied as one word.
  int64_t parts = 1;
  /// The left sides that are no matrices in memory.
  SetVector<Value> stagedRows;
  /// The results whose memory can hold sums until the epilogue overwrites them. That way the cache
  /// fetches their lines while the products run.
  SmallVector<StoredMatrix, 1> room;
  /// The most positions along the major dims that a tile or a block has.
  int64_t tileRows = 1, tileColumns, blockDepth = 1;
  /// Whether the depth is cut into blocks.
  bool isBlocked = false;
  /// The most parts of the depth that are summed in parallel, which is a power of two.
  int64_t mostChunks = 1;

private:
  void findPacking(Product &product, const Storage &storage) const;
  bool hasWholeWords(const StoredMatrix &left) const;
  void chooseSizes(bool isOnGPU);
  void chooseChunks();
};

/// The fewest rows that are worth a pass over the weights.
constexpr int64_t kFewRows = 48;
constexpr int64_t kTasksPerThread = 4;
/// The least depth that is worth a chunk.
constexpr int64_t kChunkDepth = 512;

} // namespace rf
