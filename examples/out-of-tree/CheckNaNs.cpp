#include "CheckNaNs.h"

#include "rf/Driver/Pipelines.h"
#include "rf/IR/ProgramPass.h"
#include "rf/Transforms/TensorBuilder.h"

#include "mlir/Pass/Pass.h"

using namespace rf;

static std::string describe(Operation *op) {
  std::string text = op->getName().getStringRef().str();
  if (auto place = op->getLoc()->findInstanceOf<FileLineColLoc>())
    text += " at " + place.getFilename().str() + ":" + std::to_string(place.getLine());
  return text;
}

/// A reduction sees no padding, so that may still hold NaN.
static void assertNoNaN(TensorBuilder &b, OpResult tensor) {
  b.moveTo(tensor.getOwner());
  b.setInsertionPointAfter(tensor.getOwner());
  Value isNaN = b.apply(ElementwiseKind::NotEqual, {tensor, tensor});
  Value count = b.reduce(ReduceMode::Sum, b.cast(isNaN, b.getI64Type()), dimsOf(tensor));
  std::string start = describe(tensor.getOwner()) + " gives NaN at ";
  AssertOp::create(b, b.apply(ElementwiseKind::Equal, {count, b.like(count, 0)}),
                   b.getStrArrayAttr({start, " positions"}), ValueRange{count});
}

namespace {
struct CheckNaNs final : ProgramPass<PassWrapper<CheckNaNs, OperationPass<func::FuncOp>>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(CheckNaNs)

  StringRef getArgument() const override { return "check-nans"; }
  StringRef getDescription() const override { return "End the run at the first op that gives NaN"; }

  void runOnProgram(func::FuncOp function) override {
    SmallVector<OpResult> tensors;
    function.walk([&](Operation *op) {
      for (OpResult result : op->getResults())
        if (isTensor(result) && isa<FloatType>(elementTypeOf(result)))
          tensors.push_back(result);
    });
    TensorBuilder builder(function);
    for (OpResult tensor : tensors)
      assertNoNaN(builder, tensor);
  }
};
} // namespace

void registerCheckNaNs() {
  PassRegistration<CheckNaNs>();
  extendPipeline(ExtensionPoint::Surface, [](OpPassManager &functions) {
    functions.addPass(std::make_unique<CheckNaNs>());
  });
}
