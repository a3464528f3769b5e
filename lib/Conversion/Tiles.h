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
  /// The type of the elements if it is narrower than that of sums, also if `memory` holds words.
  Type narrow = nullptr;
};

/// An operand of a product in the memory of a task.
struct Staged {
  /// What Tiles::fill writes.
  Matrix filled;
  /// Set if the product needs another form: transposed, or with words across the rows of `filled`.
  Matrix copy;
  bool isLeft = false;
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
  Matrix allocate(int64_t rows, int64_t columns) { return allocate(element, rows, columns, false); }
  /// The same for the sides of a product. `isTransposed` is the order in which they are filled
  /// fastest.
  Staged allocateLeft(Type type, int64_t rows, int64_t depth, bool isTransposed = false);
  Staged allocateRight(Type type, int64_t depth, int64_t columns, bool isTransposed = false);
  /// Whether the memory behind `tensor` runs along `dims`.
  static bool runsAlong(Value tensor, DimsRef dims);
  /// Lets matrices that were just allocated take turns in the memory of the largest of their type.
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
  /// Call it once so many rows and columns are filled.
  void finish(const Staged &staged, Value rows, Value columns);
  /// What a product takes after that.
  Matrix operand(const Staged &staged);
  /// The same for a matrix in place. A narrow one must have whole words along its rows.
  Matrix operand(Matrix matrix);

  /// Gives a view of the part that it has set to 0.
  Value clear(Matrix matrix, Value rows, Value columns);
  /// Adds the product of `lhs` and `rhs` to `sums`, which starts from 0 if `isFirst` holds.
  /// `depth` counts elements, not words.
  void multiply(Matrix lhs, Matrix rhs, Matrix sums, Value rows, Value columns, Value depth,
                Value isFirst, Upcoming next = {});

  /// The positions of `box` along `dims` together.
  Value count(DimsRef dims, const Box &box);
  /// The dims that a loop over `box` needs, of `dims`.
  static Dims loopsOf(DimsRef dims, const Box &box);

private:
  int64_t strideFor(int64_t columns) const;
  Matrix allocate(Type type, int64_t rows, int64_t columns, bool isTransposed);
  Matrix allocateWords(Type narrow, int64_t rows, int64_t columns, bool isTransposed);
  Value view(Matrix matrix, Value rows, Value columns);

  CodeBuilder &b;
  Storage &storage;
  Type element;
  SmallVector<Value> allocations;
};

} // namespace rf
