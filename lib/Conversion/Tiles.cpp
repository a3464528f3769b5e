#include "Tiles.h"

#include "GenericBuilder.h"
#include "Schedule.h"
#include "Words.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/Precision.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace rf {

static Value withoutRepeats(Value tensor) {
  while (auto expand = tensor.getDefiningOp<ExpandDimsOp>())
    tensor = expand.getSource();
  return tensor;
}

bool Tiles::runsAlong(Value tensor, DimsRef dims) {
  Dims stored = withoutUnitDims(Renamed(withoutRepeats(tensor)).dims);
  return !stored.empty() && llvm::is_contained(dims, stored.back());
}

int64_t Tiles::strideFor(int64_t columns) const {
  // On a GPU, an odd number of vectors puts neighboring rows into different banks.
  if (storage.isOnGPU && columns > 1)
    return static_cast<int64_t>(llvm::alignTo(columns, 4) | 4U);
  return spreadRows(static_cast<int64_t>(llvm::alignTo(columns, columns > 1 ? kLanes : 1)));
}

Matrix Tiles::allocate(Type type, int64_t rows, int64_t columns, bool isTransposed) {
  if (isTransposed)
    std::swap(rows, columns);
  int64_t parts = countPerWord(type),
          stride = parts * strideFor(llvm::divideCeilSigned(columns, parts));
  if (parts == 1) {
    allocations.push_back(memref::AllocOp::create(b, MemRefType::get({rows * stride}, type)));
    return {allocations.back(), b.index(0), b.index(stride), isTransposed};
  }
  // Words may run either way, and the last one is filled up.
  int64_t count = static_cast<int64_t>(llvm::alignTo(rows, parts)) * stride;
  auto bytes = MemRefType::get({count * type.getIntOrFloatBitWidth() / 8}, b.getI8Type());
  allocations.push_back(memref::AllocOp::create(b, bytes));
  Value zero = b.index(0);
  return {memref::ViewOp::create(b, MemRefType::get({count}, storageType(type)), allocations.back(),
                                 zero, ValueRange()),
          zero, b.index(stride), isTransposed, type};
}

Matrix Tiles::allocateWords(Type narrow, int64_t rows, int64_t columns, bool isTransposed) {
  Matrix words = allocate(b.getI32Type(), rows, columns, isTransposed);
  words.narrow = narrow;
  return words;
}

Staged Tiles::allocateLeft(Type type, int64_t rows, int64_t depth, bool isTransposed) {
  Staged staged{allocate(type, rows, depth, isTransposed && !storage.isOnGPU), {}, true};
  if (staged.filled.narrow && staged.filled.isTransposed)
    staged.copy =
        allocateWords(type, rows, llvm::divideCeilSigned(depth, countPerWord(type)), true);
  return staged;
}

Staged Tiles::allocateRight(Type type, int64_t depth, int64_t columns, bool isTransposed) {
  int64_t parts = countPerWord(type);
  if (storage.isOnGPU)
    return {allocate(type, depth, columns, isTransposed || parts > 1), {}};
  Staged staged{allocate(type, depth, columns, isTransposed), {}};
  if (parts > 1)
    staged.copy = allocateWords(type, llvm::divideCeilSigned(depth, parts), columns, false);
  else if (isTransposed)
    staged.copy = allocate(type, depth, columns, false);
  return staged;
}

Matrix Tiles::reserve(Value rows, int64_t columns) {
  auto flat = [](Type type) { return MemRefType::get({ShapedType::kDynamic}, type); };
  Value zero = b.index(0), stride = b.index(strideFor(columns)), size = b.mul(rows, stride);
  Value bytes = b.mul(size, b.index(element.getIntOrFloatBitWidth() / 8));
  Value memory = b.callRuntime("rf_staging", flat(b.getI8Type()), bytes).front();
  return {memref::ViewOp::create(b, flat(element), memory, zero, size), zero, stride};
}

void Tiles::overlay(ArrayRef<Matrix *> matrices) {
  auto sizeOf = [](Matrix *matrix) {
    return cast<MemRefType>(matrix->memory.getType()).getNumElements();
  };
  SmallVector<Matrix *> sorted(matrices);
  std::ranges::stable_sort(sorted, std::greater(), sizeOf);
  llvm::SmallDenseMap<Type, Value> largest;
  for (Matrix *matrix : sorted) {
    Value shared =
        largest.try_emplace(getElementTypeOrSelf(matrix->memory), matrix->memory).first->second;
    Value own = std::exchange(matrix->memory, shared);
    if (own == shared)
      continue;
    if (auto view = own.getDefiningOp<memref::ViewOp>()) {
      own = view.getSource();
      view.erase();
    }
    llvm::erase(allocations, own);
    own.getDefiningOp()->erase();
  }
}

void Tiles::release() {
  for (Value memory : std::exchange(allocations, {}))
    memref::DeallocOp::create(b, memory);
}

Matrix Tiles::shift(Matrix matrix, Value rows, Value columns) {
  if (matrix.isTransposed)
    std::swap(rows, columns);
  matrix.offset = b.add(matrix.offset, b.add(b.mul(rows, matrix.stride), columns));
  return matrix;
}

Buffer Tiles::place(Matrix matrix, DimsRef rows, DimsRef columns, const Box &box) {
  if (matrix.isTransposed)
    std::swap(rows, columns);
  Buffer buffer{
      matrix.memory, matrix.narrow ? matrix.narrow : element, b.index(0), unite(rows, columns), {},
      nullptr};
  for (auto [dims, step] : {std::pair(rows, matrix.stride), std::pair(columns, b.index(1))})
    for (size_t axis = 0; axis < dims.size(); ++axis)
      buffer.strides.push_back(b.mul(step, b.index(staticVolume(dims.drop_front(axis + 1)))));
  buffer.offset = b.sub(matrix.offset, buffer.address(b, cornerOf(box)));
  return buffer;
}

Dims Tiles::loopsOf(DimsRef dims, const Box &box) {
  return llvm::filter_to_vector<6>(withoutUnitDims(dims),
                                   [&](DimAttr dim) { return !box.at(dim).isPoint(); });
}

Value Tiles::count(DimsRef dims, const Box &box) {
  Value product = b.index(1);
  for (DimAttr dim : loopsOf(dims, box))
    product = b.mul(product, box.at(dim).size);
  return product;
}

void Tiles::fill(Matrix matrix, Value tensor, DimsRef rows, DimsRef columns, const Box &box) {
  Buffer target = place(matrix, rows, columns, box);
  if (matrix.isTransposed)
    std::swap(rows, columns);
  // Where a GPU's words cross the order of the source, scattered writes cost less than such reads.
  bool isCrossed = storage.isOnGPU && matrix.narrow && runsAlong(tensor, rows);
  GenericBuilder generic(b, storage, box,
                         loopsOf(isCrossed ? unite(columns, rows) : target.dims, box));
  // The hardware does not foresee short rows with gaps between them, as those of one head have.
  constexpr int64_t kRowsAhead = 16, kShortRow = 256;
  if (std::optional<Buffer> source = storage.find(withoutRepeats(tensor));
      source && !storage.isOnGPU && areStatic(columns) && staticVolume(columns) <= kShortRow)
    if (Value stride = source->strideAlong(rows.front()))
      generic.prefetch(*source, b.mul(stride, b.index(kRowsAhead)));
  generic.store(target, generic.evaluate(tensor));
  generic.finish();
}

void Tiles::finish(const Staged &staged, Value rows, Value columns) {
  // From here on, rows are what is consecutive in memory.
  Matrix filled = staged.filled, copy = staged.copy;
  bool isAlongDepth = staged.isLeft != filled.isTransposed;
  if (std::exchange(filled.isTransposed, false))
    std::swap(rows, columns);
  copy.isTransposed = false;
  int64_t parts = filled.narrow ? countPerWord(filled.narrow) : 1;
  Value &depth = isAlongDepth ? columns : rows;
  Value zero = b.index(0), words = b.ceilDiv(depth, b.index(parts));
  if (filled.narrow) {
    Value missing = b.sub(b.mul(words, b.index(parts)), depth);
    b.branch(b.isBelow(zero, missing), [&] {
      isAlongDepth ? clear(shift(filled, zero, depth), rows, missing)
                   : clear(shift(filled, depth, zero), missing, columns);
    });
    depth = words;
  }
  if (!copy.memory)
    return;
  if (isAlongDepth) {
    // NOLINTNEXTLINE(readability-suspicious-call-argument): that is the transposition.
    Value from = view(operand(filled), rows, columns), to = view(copy, columns, rows);
    linalg::TransposeOp::create(b, from, to, ArrayRef<int64_t>{1, 0});
    return;
  }
  auto views = llvm::map_to_vector(llvm::seq(parts), [&](int64_t part) {
    Matrix spaced = shift(filled, b.index(part), zero);
    spaced.stride = b.mul(spaced.stride, b.index(parts));
    return view(spaced, rows, columns);
  });
  joinIntoWords(b, views, view(copy, rows, columns));
}

Matrix Tiles::operand(const Staged &staged) {
  return staged.copy.memory ? staged.copy : operand(staged.filled);
}

Matrix Tiles::operand(Matrix matrix) {
  if (!matrix.narrow)
    return matrix;
  Value parts = b.index(countPerWord(matrix.narrow));
  return {viewAsWords(b, matrix.memory), b.div(matrix.offset, parts), b.div(matrix.stride, parts),
          matrix.isTransposed, matrix.narrow};
}

Value Tiles::view(Matrix matrix, Value rows, Value columns) {
  std::array<OpFoldResult, 2> strides{getAsOpFoldResult(matrix.stride), b.getIndexAttr(1)};
  if (matrix.isTransposed)
    std::swap(strides[0], strides[1]);
  return memref::ReinterpretCastOp::create(b, matrix.memory, OpFoldResult(matrix.offset),
                                           getAsOpFoldResult(ValueRange{rows, columns}),
                                           ArrayRef<OpFoldResult>(strides));
}

Value Tiles::clear(Matrix matrix, Value rows, Value columns) {
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(getElementTypeOrSelf(matrix.memory)));
  return linalg::FillOp::create(b, zero, view(matrix, rows, columns)).output();
}

void Tiles::multiply(Matrix lhs, Matrix rhs, Matrix sums, Value rows, Value columns, Value depth,
                     Value isFirst, Upcoming next) {
  if (rhs.narrow)
    depth = b.ceilDiv(depth, b.index(countPerWord(rhs.narrow)));
  Value left = view(lhs, rows, depth), right = view(rhs, depth, columns);
  Value target = view(sums, rows, columns), zero = b.index(0);
  b.branch(isFirst, [&] {
    linalg::FillOp::create(b, Value(arith::ConstantOp::create(b, b.getZeroAttr(element))), target);
  });
  auto prefetch = [&](Value memory, ValueRange indices) {
    memref::PrefetchOp::create(b, memory, indices, /*isWrite=*/false, /*localityHint=*/2,
                               /*isDataCache=*/true);
  };
  if (Matrix lines = next.matrix; lines.memory && next.hasOwnStride) {
    if (std::exchange(lines.isTransposed, false))
      std::swap(depth, columns);
    prefetch(view(lines, depth, columns), {zero, zero});
  } else if (lines.memory) {
    prefetch(lines.memory, lines.offset);
  }
  if (rhs.narrow)
    multiplyWords(b, left, right, target);
  else
    linalg::MatmulOp::create(b, ValueRange{left, right}, target);
}

} // namespace rf
