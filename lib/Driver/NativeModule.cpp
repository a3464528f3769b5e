#include "NativeModule.h"

#include "rf/Conversion/Passes.h"
#include "rf/Driver/Pipelines.h"
#include "rf/IR/Signature.h"
#include "rf/Runtime/ABI.h"
#include "rf/Target/CPU/Passes.h"
#include "rf/Target/NVIDIA/Kernels.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Constants.h"

namespace rf {

/// Leaves `entry` as the module's only program, under the name that the runtime calls.
static void isolate(ModuleOp module, FunctionOpInterface entry) {
  // An rf program calls nothing.
  bool isLowered = entry->hasAttr(kSignatureAttr);
  for (Operation &op : llvm::make_early_inc_range(*module.getBody()))
    if (&op != entry && (!isLowered || op.hasAttr(kSignatureAttr)))
      op.erase();
  entry.setName(runtime::kEntrySymbol);
  entry.setPublic();
}

static LogicalResult lower(ModuleOp module, FunctionOpInterface entry, bool isForGPU,
                           const Processor &processor, StringRef cpu) {
  PassManager passes(module.getContext());
  if (!entry.front().getOps<KernelOp>().empty())
    buildKernelsToLinalgPipeline(passes, isForGPU);
  else if (!entry->hasAttr(kSignatureAttr))
    buildToLinalgPipeline(passes, isForGPU);
  else if (module->hasAttr(kForGPUAttr) != isForGPU)
    return emitError(module.getLoc()) << "the program is already lowered for "
                                      << (isForGPU ? "the CPU" : "a GPU; give a --target");
  if (isForGPU)
    buildLinalgToCUDAPipeline(passes);
  else if (!module->hasAttr(kProcessorAttr))
    buildLinalgToCPUPipeline(passes, processor, cpu);
  return passes.run(module);
}

static llvm::GlobalVariable *define(llvm::Module &module, StringRef name, llvm::Constant *value) {
  return new llvm::GlobalVariable(module, value->getType(), /*isConstant=*/true,
                                  llvm::GlobalValue::ExternalLinkage, value, name);
}

/// The runtime::DeviceCode, for which this moves `kernels` into the host's module.
static llvm::Expected<llvm::Constant *> embed(std::unique_ptr<llvm::Module> kernels,
                                              NativeModule &native, const CompileOptions &options) {
  auto *pointer = llvm::PointerType::get(*native.context, 0);
  auto *byte = llvm::Type::getInt8Ty(*native.context);
  auto deviceCode = [&](StringRef open, llvm::Constant *image) {
    auto function = native.module->getOrInsertFunction(open, pointer, pointer, byte);
    return llvm::ConstantStruct::getAnon(
        {cast<llvm::Constant>(function.getCallee()), image,
         llvm::ConstantInt::get(byte, static_cast<uint8_t>(options.precision))});
  };
  if (!kernels)
    return llvm::Constant::getNullValue(llvm::StructType::get(pointer, pointer, byte));
  if (options.target == Target::CUDAEmulator) {
    llvm::Expected<llvm::GlobalVariable *> table =
        moveToEmulator(std::move(kernels), *native.module);
    if (!table)
      return table.takeError();
    return deviceCode("rf_open_emulator", *table);
  }
  StringRef architecture = options.architecture.empty() ? StringRef(kDefaultArchitecture)
                                                        : StringRef(options.architecture);
  if (llvm::Error error = compileToPTX(*kernels, architecture).moveInto(native.ptx))
    return error;
  return deviceCode("rf_open_cuda",
                    define(*native.module, "rf_ptx",
                           llvm::ConstantDataArray::getString(*native.context, native.ptx)));
}

static LogicalResult translate(ModuleOp source, NativeModule &native,
                               const CompileOptions &options) {
  std::unique_ptr<llvm::Module> kernels;
  if (options.target != Target::CPU) {
    OwningOpRef<gpu::GPUModuleOp> device = *source.getOps<gpu::GPUModuleOp>().begin();
    device.get()->remove();
    if (kernels = translateModuleToLLVMIR(*device, *native.context, "kernels"); !kernels)
      return failure();
  }
  native.module = translateModuleToLLVMIR(source, *native.context, "rf");
  if (!native.module)
    return failure();
  native.processor.adopt(*native.module);
  llvm::Expected<llvm::Constant *> code = embed(std::move(kernels), native, options);
  if (!code)
    return emitError(UnknownLoc::get(source.getContext()), llvm::toString(code.takeError()));
  define(*native.module, runtime::kDeviceCodeSymbol, *code);
  define(*native.module, runtime::kSignatureSymbol,
         llvm::ConstantDataArray::getString(*native.context, native.signature));

  // Hidden, so that two libraries in one process each call their own.
  for (llvm::GlobalValue &global : native.module->global_values())
    if (llvm::is_contained<StringRef>(
            {runtime::kEntrySymbol, runtime::kSignatureSymbol, runtime::kDeviceCodeSymbol},
            global.getName()))
      global.setVisibility(llvm::GlobalValue::HiddenVisibility);
    else if (!global.isDeclaration())
      global.setLinkage(llvm::GlobalValue::InternalLinkage);
  native.processor.optimize(*native.module);
  return success();
}

FailureOr<NativeModule> NativeModule::from(ModuleOp source, const CompileOptions &options) {
  if (options.target == Target::CPU && options.precision != runtime::Precision::F32)
    return emitError(UnknownLoc::get(source.getContext()),
                     "the precision 'tf32' needs an NVIDIA GPU, but the target is the CPU");
  auto recorded = source->getAttrOfType<StringAttr>(kProcessorAttr);
  std::string cpu = recorded                         ? recorded.str()
                    : options.target == Target::CUDA ? Processor::kBaseline.str()
                                                     : "native";
  if (recorded && !options.cpu.empty() && options.cpu != cpu)
    return emitError(source.getLoc())
           << "the program is already lowered for the cpu '" << cpu << "'";
  cpu = options.cpu.empty() ? cpu : options.cpu;
  llvm::Expected<Processor> processor = Processor::find(cpu);
  if (!processor)
    return emitError(UnknownLoc::get(source.getContext()), llvm::toString(processor.takeError()));

  FailureOr<FunctionOpInterface> entry = findEntry(source, options.entry);
  if (failed(entry))
    return failure();
  if (entry->isExternal())
    return entry->emitError("the program has no body");
  isolate(source, *entry);
  if (failed(lower(source, *entry, options.target != Target::CPU, *processor, cpu)))
    return failure();
  Operation *lowered = source.lookupSymbol(runtime::kEntrySymbol);
  auto signature = dyn_cast_or_null<StringAttr>(lowered->removeAttr(kSignatureAttr));
  if (!signature)
    return lowered->emitError() << "needs a string as its " << kSignatureAttr;

  NativeModule native{
      std::move(*processor), signature.str(), std::make_unique<llvm::LLVMContext>(), nullptr, {}};
  if (failed(translate(source, native, options)))
    return failure();
  return native;
}

} // namespace rf
