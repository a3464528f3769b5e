//===- Tiles.h - Matrices in the memory of a task -------------------------===//
#pragma once

#include "Storage.h"

namespace rf {

/// Rows of consecutive elements in a flat memref.
struct Matrix {
  Value memory, offset, stride;
  /// Whether the columns are consecutive instead. A product takes that on its left side on a CPU,
  /// and on its right side on a GPU.
  bool isTransposed = false;
};

/// The right side of the next product, which the cache can fetch meanwhile.
struct Upcoming {
  Matrix matrix;
  /// Whether it has a stride of its own. If not, it lies in memory as the present one does.
  bool hasOwnStride = false;
};

/// What the emitters of products share.
class Tiles {
public:
  Tiles(CodeBuilder &b, Storage &storage, Type element)
      : b(b), storage(storage), element(element) {}

  /// Room for a matrix, whose rows start at the boundaries of vectors. Call it at the top of a
  /// task.
  Matrix allocate(int64_t rows, int64_t columns) { return allocate(rows, columns, false); }
  /// The same for the left side of a product. A CPU keeps the order that `tensor` has in memory.
  Matrix allocateRows(Value tensor, DimsRef own, int64_t rows, int64_t columns);
  /// The same for the right side of a product. A GPU keeps the order that `tensor` has in memory.
  Matrix allocateColumns(Value tensor, DimsRef depth, int64_t rows, int64_t columns);
  /// Lets matrices that were just allocated take turns in the memory of the largest.
  void overlay(ArrayRef<Matrix *> matrices);
  /// Room that all tasks of a kernel share. Call it before them, and once.
  Matrix reserve(Value rows, int64_t columns);
  /// Ends the life of all that was allocated.
  void release();

  Matrix shift(Matrix matrix, Value rows, Value columns);
  /// `matrix` as a tensor whose first element is at the corner of `box`. Of `rows` and `columns`,
  /// all dims but the first are static and whole.
  Buffer place(Matrix matrix, DimsRef rows, DimsRef columns, const Box &box);

  /// Evaluates the part of `tensor` within `box` into `matrix`.
  void fill(Matrix matrix, Value tensor, DimsRef rows, DimsRef columns, const Box &box);
  /// The same, but through `spare` if that is set. It holds the transposed matrix.
  void fill(Matrix matrix, Matrix spare, Value tensor, DimsRef rows, DimsRef columns,
            const Box &box);
  /// Room for the transpose of a matrix of that size, if the memory behind `tensor` runs along
  /// `rows`.
  Matrix allocateSpare(Value tensor, DimsRef rows, int64_t height, int64_t width);
  /// Copies a matrix whose columns are consecutive in `source`.
  void transpose(Matrix source, Matrix target, Value rows, Value columns);

  /// Gives a view of the part that it has set to 0.
  Value clear(Matrix matrix, Value rows, Value columns);
  /// Adds the product of `lhs` and `rhs` to `sums`, which starts from 0 if `isFirst` holds.
  void multiply(Matrix lhs, Matrix rhs, Matrix sums, Value rows, Value columns, Value depth,
                Value isFirst, Upcoming next = {});

  /// The positions of `box` along `dims` together.
  Value count(DimsRef dims, const Box &box);
  /// The dims that a loop over `box` needs, of `dims`.
  static Dims loopsOf(DimsRef dims, const Box &box);

private:
  int64_t strideFor(int64_t columns) const;
  Matrix allocate(int64_t rows, int64_t columns, bool isTransposed);
  Value view(Matrix matrix, Value rows, Value columns);

  CodeBuilder &b;
  Storage &storage;
  Type element;
  SmallVector<Value> allocations;
};

} // namespace rf
