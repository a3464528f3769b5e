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
  Value boolean(bool value) { return arith::ConstantIntOp::create(*this, value ? 1 : 0, 1); }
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

  Value roundUp(Value a, int64_t multiple) {
    return mul(ceilDiv(a, index(multiple)), index(multiple));
  }
  Value select(Value condition, Value a, Value b) {
    return createOrFold<arith::SelectOp>(condition, a, b);
  }
  Value shiftUp(Value a, Value bits) { return createOrFold<arith::ShLIOp>(a, bits); }
  Value shiftDown(Value a, Value bits) { return createOrFold<arith::ShRUIOp>(a, bits); }
  Value lowBits(Value a, Value bits) {
    return createOrFold<arith::AndIOp>(a, sub(shiftUp(index(1), bits), index(1)));
  }
  /// 0 for 0.
  Value log2Ceil(Value a);
  /// The position along each of some loops in their row-major iteration `flat`.
  SmallVector<Value> delinearize(Value flat, ArrayRef<Value> counts);

  /// The product of sizes, which stops at more than any machine can allocate.
  Value count(ValueRange sizes);

  void loop(Value begin, Value end, function_ref<void(Value)> body);
  using Values = SmallVector<Value>;
  /// Gives what the last iteration returns, or `carried` if there is none.
  Values loop(Value begin, Value end, Value step, ValueRange carried,
              function_ref<Values(Value, ValueRange)> body);
  /// Gives what `onTrue` returns if the condition holds, else `otherwise`.
  Values choose(Value condition, function_ref<Values()> onTrue, ValueRange otherwise);
  void branch(Value condition, function_ref<void()> onTrue, function_ref<void()> onFalse = {});
  /// Runs tasks of about `work` element operations each, in any order or at once.
  void parallel(ArrayRef<Value> counts, Value work, function_ref<void(ValueRange)> body);

  /// Within a task on a GPU: gives each iteration to one of the task's threads, and waits for all.
  void spread(Value count, function_ref<void(Value)> body);

  /// Calls a function of the runtime, which is declared on first use.
  ValueRange callRuntime(StringRef name, TypeRange results, ValueRange arguments);
};

} // namespace rf
