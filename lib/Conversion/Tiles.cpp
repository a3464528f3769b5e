#include "Tiles.h"

#include "GenericBuilder.h"
#include "Schedule.h"
#include "rf/Analysis/Views.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace rf {

Matrix Tiles::allocate(int64_t rows, int64_t columns) {
  int64_t stride =
      spreadRows(static_cast<int64_t>(llvm::alignTo(columns, columns > 1 ? kLanes : 1)));
  allocations.push_back(memref::AllocOp::create(b, MemRefType::get({rows * stride}, element)));
  return {allocations.back(), b.index(0), b.index(stride)};
}

void Tiles::release() {
  for (Value memory : std::exchange(allocations, {}))
    memref::DeallocOp::create(b, memory);
}

Matrix Tiles::shift(Matrix matrix, Value rows, Value columns) {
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
  generic.store(target, generic.evaluate(tensor));
  generic.finish();
}

Matrix Tiles::allocateSpare(Value tensor, DimsRef rows, int64_t height, int64_t width) {
  Dims dims = withoutUnitDims(Renamed(tensor).dims);
  bool isNeeded = !storage.isOnGPU && !dims.empty() && llvm::is_contained(rows, dims.back());
  return isNeeded ? allocate(width, height) : Matrix();
}

void Tiles::fill(Matrix matrix, Matrix spare, Value tensor, DimsRef rows, DimsRef columns,
                 const Box &box) {
  if (!spare.memory)
    return fill(matrix, tensor, rows, columns, box);
  // NOLINTNEXTLINE(readability-suspicious-call-argument): the sides are swapped on purpose.
  fill(spare, tensor, columns, rows, box);
  Value height = count(rows, box), width = count(columns, box);
  Value source = view(spare, width, height), target = view(matrix, height, width);
  linalg::TransposeOp::create(b, source, target, ArrayRef<int64_t>{1, 0});
}

Value Tiles::view(Matrix matrix, Value rows, Value columns) {
  return memref::ReinterpretCastOp::create(
      b, matrix.memory, OpFoldResult(matrix.offset), getAsOpFoldResult(ValueRange{rows, columns}),
      ArrayRef<OpFoldResult>{getAsOpFoldResult(matrix.stride), b.getIndexAttr(1)});
}

Value Tiles::clear(Matrix matrix, Value rows, Value columns) {
  Value zero = arith::ConstantOp::create(b, b.getZeroAttr(element));
  return linalg::FillOp::create(b, zero, view(matrix, rows, columns)).output();
}

void Tiles::multiply(Matrix lhs, Matrix rhs, Matrix sums, Value rows, Value columns, Value depth,
                     bool isFirst, Matrix next) {
  Value left = view(lhs, rows, depth), right = view(rhs, depth, columns);
  Value target = isFirst ? clear(sums, rows, columns) : view(sums, rows, columns);
  if (next.memory)
    memref::PrefetchOp::create(b, next.memory, next.offset, /*isWrite=*/false, /*localityHint=*/2,
                               /*isDataCache=*/true);
  linalg::MatmulOp::create(b, ValueRange{left, right}, target);
}

} // namespace rf
