#include "Tiles.h"

#include "GenericBuilder.h"
#include "Schedule.h"
#include "rf/Analysis/Views.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace rf {

static Value withoutRepeats(Value tensor) {
  while (auto expand = tensor.getDefiningOp<ExpandDimsOp>())
    tensor = expand.getSource();
  return tensor;
}

/// Whether the memory behind `tensor` runs along `dims`.
static bool runsAlong(Value tensor, DimsRef dims) {
  Dims stored = withoutUnitDims(Renamed(withoutRepeats(tensor)).dims);
  return !stored.empty() && llvm::is_contained(dims, stored.back());
}

int64_t Tiles::strideFor(int64_t columns) const {
  // On a GPU, an odd number of vectors puts neighboring rows into different banks.
  if (storage.isOnGPU && columns > 1)
    return static_cast<int64_t>(llvm::alignTo(columns, 4) | 4U);
  return spreadRows(static_cast<int64_t>(llvm::alignTo(columns, columns > 1 ? kLanes : 1)));
}

Matrix Tiles::allocate(int64_t rows, int64_t columns, bool isTransposed) {
  if (isTransposed)
    std::swap(rows, columns);
  int64_t stride = strideFor(columns);
  allocations.push_back(memref::AllocOp::create(b, MemRefType::get({rows * stride}, element)));
  return {allocations.back(), b.index(0), b.index(stride), isTransposed};
}

Matrix Tiles::allocateRows(Value tensor, DimsRef own, int64_t rows, int64_t columns) {
  // A few taps would leave most lanes idle.
  bool fillsVectors = withoutUnitDims(own).back().getSize().value_or(kLanes) >= kLanes / 2;
  return allocate(rows, columns, !storage.isOnGPU && fillsVectors && runsAlong(tensor, own));
}

Matrix Tiles::allocateColumns(Value tensor, DimsRef depth, int64_t rows, int64_t columns) {
  return allocate(rows, columns, storage.isOnGPU && runsAlong(tensor, depth));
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
  Value largest = (*std::ranges::max_element(matrices, {}, sizeOf))->memory;
  for (Matrix *matrix : matrices)
    if (Value own = std::exchange(matrix->memory, largest); own != largest) {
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
  Buffer buffer{matrix.memory, element, b.index(0), unite(rows, columns), {}, nullptr};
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
  GenericBuilder generic(b, storage, box, loopsOf(target.dims, box));
  // The hardware does not foresee short rows with gaps between them, as those of one head have.
  constexpr int64_t kRowsAhead = 16, kShortRow = 256;
  if (std::optional<Buffer> source = storage.find(withoutRepeats(tensor));
      source && !storage.isOnGPU && areStatic(columns) && staticVolume(columns) <= kShortRow)
    if (Value stride = source->strideAlong(rows.front()))
      generic.prefetch(*source, b.mul(stride, b.index(kRowsAhead)));
  generic.store(target, generic.evaluate(tensor));
  generic.finish();
}

Matrix Tiles::allocateSpare(Value tensor, DimsRef rows, int64_t height, int64_t width) {
  return !storage.isOnGPU && runsAlong(tensor, rows) ? allocate(width, height) : Matrix();
}

void Tiles::fill(Matrix matrix, Matrix spare, Value tensor, DimsRef rows, DimsRef columns,
                 const Box &box) {
  if (matrix.isTransposed)
    std::swap(rows, columns);
  if (!spare.memory)
    return fill(matrix, tensor, rows, columns, box);
  // NOLINTNEXTLINE(readability-suspicious-call-argument): the sides are swapped on purpose.
  fill(spare, tensor, columns, rows, box);
  transpose(spare, matrix, count(rows, box), count(columns, box));
}

void Tiles::transpose(Matrix source, Matrix target, Value rows, Value columns) {
  source.isTransposed = false;
  // NOLINTNEXTLINE(readability-suspicious-call-argument): that is the transposition.
  Value from = view(source, columns, rows), to = view(target, rows, columns);
  linalg::TransposeOp::create(b, from, to, ArrayRef<int64_t>{1, 0});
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
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(element));
  return linalg::FillOp::create(b, zero, view(matrix, rows, columns)).output();
}

void Tiles::multiply(Matrix lhs, Matrix rhs, Matrix sums, Value rows, Value columns, Value depth,
                     Value isFirst, Upcoming next) {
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
  linalg::MatmulOp::create(b, ValueRange{left, right}, target);
}

} // namespace rf
