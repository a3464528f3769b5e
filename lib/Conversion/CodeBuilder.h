//===- CodeBuilder.h - Index arithmetic and control flow ------------------===//
#pragma once

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rf {
using namespace mlir;

/// Folds constants as it goes, so that static sizes and strides reach the types of views.
class CodeBuilder : public ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;

  Value index(int64_t value) { return arith::ConstantIndexOp::create(*this, value); }
  Value add(Value a, Value b) { return createOrFold<arith::AddIOp>(a, b); }
  Value sub(Value a, Value b) { return createOrFold<arith::SubIOp>(a, b); }
  Value mul(Value a, Value b) { return createOrFold<arith::MulIOp>(a, b); }
  Value min(Value a, Value b) { return createOrFold<arith::MinSIOp>(a, b); }
  Value max(Value a, Value b) { return createOrFold<arith::MaxSIOp>(a, b); }
  /// For a dividend that is not negative.
  Value div(Value a, Value b) { return createOrFold<arith::DivUIOp>(a, b); }
  Value ceilDiv(Value a, Value b) { return div(add(a, sub(b, index(1))), b); }
  /// Whether `0 <= a < limit`.
  Value isBelow(Value a, Value limit) {
    return createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ult, a, limit);
  }

  /// The product of sizes, which stops at more than any machine can allocate.
  Value count(ValueRange sizes);

  void loop(Value begin, Value end, function_ref<void(Value)> body);
  void branch(Value condition, function_ref<void()> onTrue, function_ref<void()> onFalse = {});
  /// Runs tasks of about `work` element operations each, in any order or at once.
  void parallel(ArrayRef<Value> counts, Value work, function_ref<void(ValueRange)> body);

  /// Calls a function of the runtime, which is declared on first use.
  ValueRange callRuntime(StringRef name, TypeRange results, ValueRange arguments);

  ModuleOp module;
};

} // namespace rf
