#include "rf/Conversion/CodeBuilder.h"

#include "rf/Conversion/Passes.h"

#include "mlir/Dialect/Math/IR/Math.h"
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

Value CodeBuilder::log2Ceil(Value a) {
  Value below = createOrFold<arith::IndexCastOp>(getI64Type(), sub(max(a, index(1)), index(1)));
  Value zeros = createOrFold<math::CountLeadingZerosOp>(below);
  return sub(index(64), createOrFold<arith::IndexCastOp>(getIndexType(), zeros));
}

SmallVector<Value> CodeBuilder::delinearize(Value flat, ArrayRef<Value> counts) {
  SmallVector<Value> positions(counts.size());
  for (size_t axis = counts.size(); axis-- > 0;) {
    Value outer = axis > 0 ? div(flat, counts[axis]) : index(0);
    positions[axis] = sub(flat, mul(outer, counts[axis]));
    flat = outer;
  }
  return positions;
}

CodeBuilder::Values CodeBuilder::loop(Value begin, Value end, Value step, ValueRange carried,
                                      function_ref<Values(Value, ValueRange)> body) {
  if (isEqualConstantIntOrValue(begin, end))
    return carried;
  auto build = [&](OpBuilder &, Location, Value at, ValueRange values) {
    scf::YieldOp::create(*this, body(at, values));
  };
  return scf::ForOp::create(*this, begin, end, step, carried, build).getResults();
}

CodeBuilder::Values CodeBuilder::choose(Value condition, function_ref<Values()> onTrue,
                                        ValueRange otherwise) {
  if (std::optional<int64_t> known = getConstantIntValue(condition))
    return *known != 0 ? onTrue() : Values(otherwise);
  auto op = scf::IfOp::create(
      *this, condition, [&](OpBuilder &, Location) { scf::YieldOp::create(*this, onTrue()); },
      [&](OpBuilder &, Location) { scf::YieldOp::create(*this, otherwise); });
  return op.getResults();
}

void CodeBuilder::spread(Value count, function_ref<void(Value)> body) {
  Value zero = index(0);
  scf::ParallelOp::create(*this, zero, count, index(1),
                          [&](OpBuilder &, Location, ValueRange at) { body(at[0]); });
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
  auto module = getBlock()->getParent()->getParentOfType<ModuleOp>();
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
