#include "MatrixOperand.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace rf {

static bool isMultipleOfSide(Value index) {
  if (std::optional<int64_t> number = getConstantIntValue(index))
    return *number % kSide == 0;
  Operation *op = index.getDefiningOp();
  if (isa_and_nonnull<arith::MulIOp>(op))
    return llvm::any_of(op->getOperands(), isMultipleOfSide);
  return isa_and_nonnull<arith::AddIOp>(op) && llvm::all_of(op->getOperands(), isMultipleOfSide);
}

MatrixOperand::MatrixOperand(CodeBuilder &b, Value matrix, function_ref<bool(Value)> isInScratch) {
  auto view = matrix.getDefiningOp<memref::ReinterpretCastOp>();
  auto valueOf = [&](OpFoldResult number) {
    return getValueOrCreateConstantIndexOp(b, b.getLoc(), number);
  };
  memory = view.getSource();
  offset = valueOf(view.getMixedOffsets().front());
  rows = valueOf(view.getMixedSizes().front());
  columns = valueOf(view.getMixedSizes().back());
  isTransposed = !isOneInteger(view.getMixedStrides().back());
  stride = valueOf(view.getMixedStrides()[isTransposed ? 1 : 0]);
  hasVectors =
      isInScratch && isInScratch(matrix) && isMultipleOfSide(offset) && isMultipleOfSide(stride);
}

CodeBuilder::Values MatrixOperand::load(CodeBuilder &b, Value line, Value at, int64_t count,
                                        Value length) const {
  Value whole;
  if (count == kSide && hasVectors)
    whole = vector::LoadOp::create(b, VectorType::get({kSide}, getElementTypeOrSelf(memory)),
                                   memory, address(b, line, at), false, llvm::Align(16));
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t i) -> Value {
    if (whole)
      return vector::ExtractOp::create(b, whole, i);
    Value place = clampBelow(b, b.add(at, b.index(i)), length);
    return memref::LoadOp::create(b, memory, address(b, line, place));
  });
}

void MatrixOperand::storeIfInside(CodeBuilder &b, Value element, Value row, Value column) const {
  b.branch(arith::AndIOp::create(b, b.isBelow(row, rows), b.isBelow(column, columns)),
           [&] { memref::StoreOp::create(b, element, memory, address(b, row, column)); });
}

} // namespace rf
