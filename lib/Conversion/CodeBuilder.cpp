#include "CodeBuilder.h"

#include "rf/Conversion/Passes.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace rf {

Value CodeBuilder::count(ValueRange sizes) {
  constexpr int64_t kTooMany = int64_t{1} << 52;
  Value product = index(1);
  for (Value size : sizes)
    product = isOneInteger(product)
                  ? size
                  : mul(min(product, ceilDiv(index(kTooMany), max(size, index(1)))), size);
  return product;
}

void CodeBuilder::loop(Value begin, Value end, function_ref<void(Value)> body) {
  auto op = scf::ForOp::create(*this, begin, end, index(1));
  InsertionGuard guard(*this);
  setInsertionPoint(op.getBody()->getTerminator());
  body(op.getInductionVar());
}

void CodeBuilder::branch(Value condition, function_ref<void()> onTrue,
                         function_ref<void()> onFalse) {
  if (std::optional<int64_t> known = getConstantIntValue(condition)) {
    if (function_ref<void()> taken = *known != 0 ? onTrue : onFalse)
      taken();
    return;
  }
  auto op = scf::IfOp::create(*this, condition, /*withElseRegion=*/static_cast<bool>(onFalse));
  InsertionGuard guard(*this);
  setInsertionPoint(op.thenYield());
  onTrue();
  if (onFalse) {
    setInsertionPoint(op.elseYield());
    onFalse();
  }
}

void CodeBuilder::parallel(ArrayRef<Value> counts, Value work,
                           function_ref<void(ValueRange)> body) {
  callRuntime(kWorkHint, {}, work);
  SmallVector<OpFoldResult> bounds = getAsOpFoldResult(counts);
  if (bounds.empty())
    bounds.push_back(getIndexAttr(1));
  auto op = scf::ForallOp::create(*this, bounds, ValueRange(), std::nullopt);
  InsertionGuard guard(*this);
  setInsertionPoint(op.getTerminator());
  body(op.getBody()->getArguments().take_front(counts.size()));
}

ValueRange CodeBuilder::callRuntime(StringRef name, TypeRange results, ValueRange arguments) {
  auto callee = module.lookupSymbol<func::FuncOp>(name);
  if (!callee) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(module.getBody());
    callee = func::FuncOp::create(*this, getUnknownLoc(), name,
                                  getFunctionType(arguments.getTypes(), results));
    callee.setPrivate();
    callee->setAttr("llvm.emit_c_interface", getUnitAttr());
  }
  return func::CallOp::create(*this, callee, arguments).getResults();
}

} // namespace rf
