#include "Arithmetic.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace rf {

/// The same bits as a vector of `element`.
static Value reinterpret(CodeBuilder &b, Value lanes, Type element) {
  auto type = cast<VectorType>(lanes.getType());
  int64_t count =
      type.getNumElements() * type.getElementTypeBitWidth() / element.getIntOrFloatBitWidth();
  return LLVM::BitcastOp::create(b, VectorType::get({count}, element), lanes);
}

static Value splatLike(CodeBuilder &b, Value lanes, int64_t number) {
  auto type = cast<VectorType>(lanes.getType());
  return arith::ConstantOp::create(
      b, DenseElementsAttr::get(type, Attribute(b.getIntegerAttr(type.getElementType(), number))));
}

StringRef Arithmetic::getName() const {
  if (hasWords())
    return sums.getElementType().isF32() ? "bf16" : "int8";
  return sums.getElementType().isF32() ? "f32" : "f64";
}

CodeBuilder::Values Arithmetic::split(CodeBuilder &b, Value operand, bool isLeft) const {
  if (!splitsWords())
    return {operand};
  if (sums.getElementType().isF32())
    return {reinterpret(b, arith::AndIOp::create(b, operand, splatLike(b, operand, -65536)),
                        b.getF32Type()),
            reinterpret(b, b.shiftUp(operand, splatLike(b, operand, 16)), b.getF32Type())};
  // The even and the odd bytes, as integers of 16 bits.
  Value pairs = reinterpret(b, operand, b.getI16Type()), byte = splatLike(b, pairs, 8);
  if (isLeft)
    return {arith::AndIOp::create(b, pairs, splatLike(b, pairs, 255)), b.shiftDown(pairs, byte)};
  return {arith::ShRSIOp::create(b, b.shiftUp(pairs, byte), byte),
          arith::ShRSIOp::create(b, pairs, byte)};
}

/// The sums of neighboring products, in the form that LLVM makes a `pmaddwd` of.
static Value addProductsInPairs(CodeBuilder &b, Value left, Value right) {
  auto wide = cast<VectorType>(left.getType()).clone(b.getI32Type());
  Value products =
      b.mul(arith::ExtSIOp::create(b, wide, left), arith::ExtSIOp::create(b, wide, right));
  auto everyOther = [&](int64_t first) -> Value {
    auto picks = llvm::map_to_vector(llvm::seq(wide.getNumElements() / 2),
                                     [&](int64_t lane) { return (2 * lane) + first; });
    return vector::ShuffleOp::create(b, products, products, picks);
  };
  Value even = everyOther(0);
  return b.add(even, everyOther(1));
}

Value Arithmetic::multiplyAdd(CodeBuilder &b, ValueRange left, ValueRange right, Value sum) const {
  bool isFloat = isa<FloatType>(sums.getElementType());
  if (hasWords() && hasInstruction) {
    Type part = isFloat ? Type(b.getBF16Type()) : b.getI8Type();
    StringAttr name =
        b.getStringAttr((isFloat ? "llvm.x86.avx512bf16.dpbf16ps." : "llvm.x86.avx512.vpdpbusd.") +
                        Twine(32 * sums.getNumElements()));
    Value x = reinterpret(b, left[0], part), y = reinterpret(b, right[0], part);
    return LLVM::CallIntrinsicOp::create(b, sums, name, ValueRange{sum, x, y}).getResult(0);
  }
  for (auto [x, y] : llvm::zip_equal(left, right))
    sum = isFloat ? vector::FMAOp::create(b, x, y, sum) : b.add(sum, addProductsInPairs(b, x, y));
  return sum;
}

} // namespace rf
