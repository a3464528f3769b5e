#include "rf/Driver/Pipelines.h"

#include "rf/Autodiff/Passes.h"
#include "rf/Conversion/Passes.h"
#include "rf/IR/Signature.h"
#include "rf/Kernels/Passes.h"
#include "rf/Target/CPU/Passes.h"
#include "rf/Target/CPU/Processor.h"
#include "rf/Target/NVIDIA/Passes.h"
#include "rf/Transforms/Passes.h"

#include "mlir/Dialect/Func/Transforms/Passes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Transforms/Passes.h"

#include <map>

namespace rf {

void registerDialects(DialectRegistry &registry) {
  registry.insert<RFDialect, arith::ArithDialect, func::FuncDialect, linalg::LinalgDialect,
                  LLVM::LLVMDialect, math::MathDialect, memref::MemRefDialect, scf::SCFDialect,
                  vector::VectorDialect, gpu::GPUDialect, NVVM::NVVMDialect>();
  registerGPUDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

static auto &extensionsAt(ExtensionPoint point) {
  static std::map<ExtensionPoint, std::vector<std::function<void(OpPassManager &)>>> extensions{
      {ExtensionPoint::Surface, {}}, {ExtensionPoint::Core, {}}};
  return extensions.at(point);
}

void extendPipeline(ExtensionPoint point, std::function<void(OpPassManager &)> addPasses) {
  extensionsAt(point).push_back(std::move(addPasses));
}

static void addExtensions(ExtensionPoint point, OpPassManager &functions) {
  for (const auto &addPasses : extensionsAt(point))
    addPasses(functions);
}

bool hasKernels(FunctionOpInterface program) {
  return program->hasAttr(kSignatureAttr) || !program.getFunctionBody().getOps<KernelOp>().empty();
}

/// `passes` may run on a module or on one function.
static OpPassManager &onFunctions(OpPassManager &passes) {
  return passes.getOpName() == func::FuncOp::getOperationName() ? passes
                                                                : passes.nest<func::FuncOp>();
}

void buildToCorePipeline(OpPassManager &passes) {
  OpPassManager &functions = onFunctions(passes);
  addExtensions(ExtensionPoint::Surface, functions);
  functions.addPass(createDifferentiate());
  addPassesThatRemovePadding(functions);
  functions.addPass(createDecompose());
  functions.addPass(createCSEPass());
  addExtensions(ExtensionPoint::Core, functions);
}

void buildKernelsToLinalgPipeline(OpPassManager &passes, bool isForGPU) {
  passes.addNestedPass<func::FuncOp>(createPlanMemory());
  passes.addPass(createConvertRFToLinalg({isForGPU}));
  passes.addNestedPass<func::FuncOp>(createCSEPass());
  passes.addPass(func::createDuplicateFunctionEliminationPass());
}

void buildToProductsPipeline(OpPassManager &passes, bool isForGPU) {
  buildToCorePipeline(passes);
  OpPassManager &functions = onFunctions(passes);
  // cuBLASLt takes weights as they are, and is faster the wider they are.
  functions.addPass(createFoldViews({/*intoWeights=*/!isForGPU}));
  functions.addPass(createCSEPass());
  functions.addPass(createHoistInvariants());
  functions.addPass(createCSEPass());
  functions.addPass(createSkipFinished());
}

void buildToKernelsPipeline(OpPassManager &passes, bool isForGPU) {
  // A GPU computes an exponential faster than it stores a row and loads it again.
  constexpr unsigned kCostToShareOnGPU = 64;
  buildToProductsPipeline(passes, isForGPU);
  OpPassManager &functions = passes.nest<func::FuncOp>();
  functions.addPass(createChoosePrecision());
  functions.addPass(createArrangeProducts({/*packWeights=*/!isForGPU}));
  functions.addPass(isForGPU ? createFormKernels({kCostToShareOnGPU, /*atLoad=*/false})
                             : createFormKernels());
}

void buildToLinalgPipeline(OpPassManager &passes, bool isForGPU) {
  buildToKernelsPipeline(passes, isForGPU);
  buildKernelsToLinalgPipeline(passes, isForGPU);
}

void buildLinalgToCUDAPipeline(OpPassManager &passes) {
  passes.addPass(createCUDAMapToThreads());
  passes.addPass(createCSEPass());
  passes.addPass(createCUDALowerToNVVM());
}

void buildLinalgToCPUPipeline(OpPassManager &passes, const Processor &processor, StringRef name) {
  passes.addPass(
      createCPUTileProducts({processor.getVectorBits(), processor.hasBF16(), processor.hasVNNI()}));
  passes.addNestedPass<func::FuncOp>(createCPUVectorize({processor.getVectorBits()}));
  passes.addPass(createCPUExpandMath({processor.getLibmvecBits()}));
  passes.addNestedPass<func::FuncOp>(createCSEPass());
  passes.addPass(createCPULowerToLLVM({name.str()}));
}

namespace {
struct LinalgOptions : PassPipelineOptions<LinalgOptions> {
  Option<bool> isForGPU{*this, "for-gpu", llvm::cl::desc("Schedule the kernels for a GPU")};
};

struct CPUOptions : PassPipelineOptions<CPUOptions> {
  Option<std::string> cpu{*this, "cpu", llvm::cl::desc("The processor, as for rf-translate"),
                          llvm::cl::init("native")};
};
} // namespace

static LogicalResult buildToCPUPipeline(OpPassManager &passes, StringRef text,
                                        function_ref<LogicalResult(const Twine &)> onError) {
  CPUOptions options;
  if (failed(options.parseFromString(text)))
    return failure();
  llvm::Expected<Processor> processor = Processor::find(options.cpu);
  if (!processor)
    return onError(llvm::toString(processor.takeError()));
  buildToLinalgPipeline(passes, /*isForGPU=*/false);
  buildLinalgToCPUPipeline(passes, *processor, options.cpu);
  return success();
}

void registerPasses() {
  registerTransformsPasses();
  registerAutodiffPasses();
  registerKernelsPasses();
  registerConversionPasses();
  registerCPUPasses();
  registerNVIDIAPasses();
  PassPipelineRegistration<>("rf-to-core", "Lower surface ops to core ops", buildToCorePipeline);
  PassPipelineRegistration<LinalgOptions>("rf-to-linalg", "Lower programs to upstream dialects",
                                          [](OpPassManager &passes, const LinalgOptions &options) {
                                            buildToLinalgPipeline(passes, options.isForGPU);
                                          });
  PassPipelineRegistration<>("rf-to-cuda", "Lower programs to NVVM kernels and their host code",
                             [](OpPassManager &passes) {
                               buildToLinalgPipeline(passes, /*isForGPU=*/true);
                               buildLinalgToCUDAPipeline(passes);
                             });
  registerPassPipeline(
      "rf-to-cpu", "Lower programs to the LLVM dialect for a CPU", buildToCPUPipeline,
      [](function_ref<void(const mlir::detail::PassOptions &)> show) { show(CPUOptions()); });
}

} // namespace rf
