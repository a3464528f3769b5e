#include "rf/Target/Lowering.h"
#include "rf/Target/NVIDIA/Passes.h"

#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace rf {
#define GEN_PASS_DEF_CUDALOWERTONVVM
#include "rf/NVIDIAPasses.h.inc"

namespace {

/// Upstream would call libdevice for these too, whose square root is not exact by default.
template <typename Op, typename Intrinsic>
void useInstruction(Operation *root) {
  root->walk([](Op op) {
    OpBuilder b(op);
    op.replaceAllUsesWith(Intrinsic::create(b, op.getLoc(), op.getOperand()).getResult());
    op.erase();
  });
}

struct CUDALowerToNVVM final : impl::CUDALowerToNVVMBase<CUDALowerToNVVM> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    for (auto kernels : module.getOps<gpu::GPUModuleOp>())
      if (failed(lowerKernels(kernels)))
        return signalPassFailure();
    if (failed(convertToLLVM(module, LLVMTypeConverter(&getContext()),
                             RewritePatternSet(&getContext()))))
      signalPassFailure();
  }

  LogicalResult lowerKernels(gpu::GPUModuleOp kernels) {
    useInstruction<math::AbsFOp, LLVM::FAbsOp>(kernels);
    useInstruction<math::SqrtOp, LLVM::SqrtOp>(kernels);
    useInstruction<math::FloorOp, LLVM::FFloorOp>(kernels);
    useInstruction<math::CeilOp, LLVM::FCeilOp>(kernels);
    useInstruction<math::RoundEvenOp, LLVM::RoundEvenOp>(kernels);

    LowerToLLVMOptions options(&getContext());
    options.useBarePtrCallConv = true;
    LLVMTypeConverter converter(&getContext(), options);
    configureGpuToNVVMTypeConverter(converter);
    RewritePatternSet patterns(&getContext());
    constexpr unsigned kBeforeTheGeneralOnes = 10;
    populateGpuToNVVMConversionPatterns(converter, patterns, kBeforeTheGeneralOnes);
    if (failed(convertToLLVM(kernels, converter, std::move(patterns))))
      return failure();
    // Upstream makes dynamic shared memory an empty, unaligned variable. Only an external one
    // stands for what the launch provides.
    for (auto shared : kernels.getOps<LLVM::GlobalOp>()) {
      shared.setLinkage(LLVM::Linkage::External);
      shared.setAlignment(16);
    }
    return success();
  }
};
} // namespace
} // namespace rf
