#include "Tasks.h"
#include "rf/Target/CPU/Passes.h"
#include "rf/Target/Lowering.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace rf {
#define GEN_PASS_DEF_CPULOWERTOLLVM
#include "rf/CPUPasses.h.inc"

namespace {
struct CPULowerToLLVM final : impl::CPULowerToLLVMBase<CPULowerToLLVM> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    LLVMTypeConverter converter(&getContext());
    if (failed(outlineTasks(module, converter)) ||
        failed(convertToLLVM(module, converter, RewritePatternSet(&getContext()))))
      return signalPassFailure();
    module->setAttr(kProcessorAttr, StringAttr::get(&getContext(), cpu));
  }
};
} // namespace
} // namespace rf
