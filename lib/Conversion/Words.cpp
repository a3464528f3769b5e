#include "Words.h"

#include "Scalars.h"
#include "rf/Conversion/Passes.h"
#include "rf/IR/Precision.h"

namespace rf {

constexpr int64_t kWordBits = 32;

Value viewAsWords(CodeBuilder &b, Value memory) {
  auto view = memory.getDefiningOp<memref::ViewOp>();
  MemRefType type = view.getType();
  int64_t parts = countPerWord(type.getElementType());
  auto sizes =
      llvm::map_to_vector(view.getSizes(), [&](Value size) { return b.div(size, b.index(parts)); });
  int64_t count = type.hasStaticShape() ? type.getNumElements() / parts : ShapedType::kDynamic;
  return memref::ViewOp::create(b, MemRefType::get({count}, b.getI32Type()), view.getSource(),
                                view.getByteShift(), sizes);
}

static Value wordOf(CodeBuilder &b, int64_t number) {
  return arith::ConstantIntOp::create(b, number, kWordBits);
}

void joinIntoWords(CodeBuilder &b, ValueRange parts, Value target) {
  auto join = [&](OpBuilder &builder, Location location, ValueRange elements) {
    CodeBuilder body(location, builder);
    Value word = wordOf(body, 0);
    for (auto [i, part] : llvm::enumerate(elements.drop_back()))
      word = body.createOrFold<arith::OrIOp>(
          word, body.shiftUp(arith::ExtUIOp::create(body, word.getType(), part),
                             wordOf(body, i * kWordBits / parts.size())));
    linalg::YieldOp::create(body, word);
  };
  linalg::GenericOp::create(
      b, parts, target, SmallVector<AffineMap>(parts.size() + 1, b.getMultiDimIdentityMap(2)),
      SmallVector<utils::IteratorType>(2, utils::IteratorType::parallel), join);
}

void multiplyWords(CodeBuilder &b, Value lhs, Value rhs, Value sums) {
  Type total = getElementTypeOrSelf(sums);
  bool isFloat = total.isF32();
  Type left = isFloat ? Type(b.getBF16Type()) : b.getIntegerType(8, /*isSigned=*/false);
  Type right = isFloat ? left : b.getI8Type();
  auto addProducts = [&](OpBuilder &builder, Location location, ValueRange elements) {
    CodeBuilder body(location, builder);
    Value sum = elements[2];
    for (int64_t bits = right.getIntOrFloatBitWidth(), at = 0; at < kWordBits; at += bits) {
      auto partOf = [&](Value word, Type element) {
        Value stored = arith::TruncIOp::create(body, body.getIntegerType(bits),
                                               body.shiftDown(word, wordOf(body, at)));
        return emitConversion(body, fromStorage(body, stored, element), element, total);
      };
      Value x = partOf(elements[0], left), y = partOf(elements[1], right);
      sum = emitReduction(body, ReduceMode::Sum, sum,
                          isFloat ? arith::MulFOp::create(body, x, y) : body.mul(x, y));
    }
    linalg::YieldOp::create(body, sum);
  };
  using enum utils::IteratorType;
  auto op = linalg::GenericOp::create(b, ValueRange{lhs, rhs}, sums,
                                      linalg::MatmulOp::getDefaultIndexingMaps(b.getContext()),
                                      {parallel, parallel, reduction}, addProducts);
  op->setAttr(kDotAttr, b.getUnitAttr());
}

} // namespace rf
