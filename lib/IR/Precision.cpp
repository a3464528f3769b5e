#include "rf/IR/Precision.h"

#include "rf/IR/Dims.h"

namespace rf {

std::optional<Precision> findPrecision(StringRef name) {
  size_t index = llvm::find(kPrecisionNames, name) - kPrecisionNames.begin();
  return index < kPrecisionNames.size() ? std::optional(static_cast<Precision>(index))
                                        : std::nullopt;
}

Precision precisionOf(Operation *op) {
  while (!isa<ModuleOp>(op) && op->getParentOp())
    op = op->getParentOp();
  auto name = op->getAttrOfType<StringAttr>(kPrecisionAttr);
  return findPrecision(name ? name.getValue() : "").value_or(Precision::F32);
}

void setPrecision(Operation *module, Precision precision) {
  if (precision == Precision::F32)
    module->removeAttr(kPrecisionAttr);
  else
    module->setAttr(kPrecisionAttr, StringAttr::get(module->getContext(), nameOf(precision)));
}

Type findWideSum(Type lhs, Type rhs) {
  if (lhs.isBF16() && rhs.isBF16())
    return Float32Type::get(lhs.getContext());
  return lhs.isUnsignedInteger(8) && rhs.isSignlessInteger(8)
             ? IntegerType::get(lhs.getContext(), 32)
             : Type();
}

bool hasNarrowOperands(Operation *product) {
  return elementTypeOf(product->getOperand(1)) != elementTypeOf(product->getResult(0));
}

} // namespace rf
