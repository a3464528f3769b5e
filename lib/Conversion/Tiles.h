//===- Tiles.h - Matrices in the memory of a task -------------------------===//
#pragma once

#include "Storage.h"

namespace rf {

/// Rows of consecutive elements in a flat memref.
struct Matrix {
  Value memory, offset, stride;
  /// Whether the columns are consecutive instead. Only the right side of a product can be so.
  bool isTransposed = false;
};

/// What the emitters of products share.
class Tiles {
public:
  Tiles(CodeBuilder &b, Storage &storage, Type element)
      : b(b), storage(storage), element(element) {}

  /// Room for a matrix, whose rows start at the boundaries of vectors. Call it at the top of a
  /// task.
  Matrix allocate(int64_t rows, int64_t columns);
  /// The same for the right side of a product. A GPU keeps the order that `tensor` has in memory.
  Matrix allocateColumns(Value tensor, DimsRef depth, int64_t rows, int64_t columns);
  /// Lets matrices that were just allocated take turns in the memory of the largest.
  void overlay(ArrayRef<Matrix *> matrices);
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

  /// Gives a view of the part that it has set to 0.
  Value clear(Matrix matrix, Value rows, Value columns);
  /// Adds the product of `lhs` and `rhs` to `sums`, which starts from 0 with `isFirst`. `next`, if
  /// set, is the right side of the product after this one.
  void multiply(Matrix lhs, Matrix rhs, Matrix sums, Value rows, Value columns, Value depth,
                bool isFirst, Matrix next = {});

  /// The positions of `box` along `dims` together.
  Value count(DimsRef dims, const Box &box);
  /// The dims that a loop over `box` needs, of `dims`.
  static Dims loopsOf(DimsRef dims, const Box &box);

private:
  Value view(Matrix matrix, Value rows, Value columns);

  CodeBuilder &b;
  Storage &storage;
  Type element;
  SmallVector<Value> allocations;
};

} // namespace rf
