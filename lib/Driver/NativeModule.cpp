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
#include "llvm/Linker/Linker.h"

#include <format>

namespace rf {

FailureOr<std::string> isolateEntry(ModuleOp module, StringRef name) {
  FailureOr<FunctionOpInterface> entry = findEntry(module, name);
  if (failed(entry))
    return failure();
  if (entry->isExternal())
    return entry->emitError("the program has no body");
  if (entry->getName().contains('\0'))
    return entry->emitError("the name of an entry point cannot hold a null character");
  // An rf program calls nothing.
  bool isLowered = (*entry)->hasAttr(kSignatureAttr);
  for (Operation &op : llvm::make_early_inc_range(*module.getBody()))
    if (&op != *entry && (!isLowered || op.hasAttr(kSignatureAttr)))
      op.erase();
  std::string found = toValidText(entry->getName());
  entry->setName(runtime::kEntrySymbol);
  entry->setPublic();
  return found;
}

LogicalResult requestPrecision(ModuleOp module, Precision precision) {
  Precision before = precisionOf(module);
  if (precision != before && (narrowsOperands(precision) || narrowsOperands(before)) &&
      llvm::any_of(findPrograms(module), hasKernels))
    return emitError(module.getLoc())
           << "the program's kernels are already formed in the precision '" << nameOf(before)
           << "'";
  setPrecision(module, precision);
  return success();
}

static LogicalResult lower(ModuleOp module, bool isForGPU, const Processor &processor,
                           StringRef cpu, Progress &progress) {
  auto entry = module.lookupSymbol<FunctionOpInterface>(runtime::kEntrySymbol);
  PassManager passes(module.getContext());
  progress.follow(passes);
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
                                  llvm::GlobalValue::InternalLinkage, value, name);
}

static llvm::Constant *defineText(llvm::Module &module, StringRef name, StringRef text) {
  return define(module, name, llvm::ConstantDataArray::getString(module.getContext(), text));
}

/// The runtime::DeviceCode, for which this moves `kernels` into the host's module.
static llvm::Expected<llvm::Constant *> embed(std::unique_ptr<llvm::Module> kernels,
                                              llvm::Module &host, NativeModule &native,
                                              const CompileOptions &options, Precision precision) {
  auto inF32 = precision == Precision::TF32 ? runtime::Precision::TF32 : runtime::Precision::F32;
  auto *pointer = llvm::PointerType::get(*native.context, 0);
  auto *byte = llvm::Type::getInt8Ty(*native.context);
  auto deviceCode = [&](StringRef open, llvm::Constant *image) {
    auto function = host.getOrInsertFunction(open, pointer, pointer, byte);
    return llvm::ConstantStruct::getAnon({cast<llvm::Constant>(function.getCallee()), image,
                                          llvm::ConstantInt::get(byte, std::to_underlying(inF32))});
  };
  if (!kernels)
    return llvm::Constant::getNullValue(llvm::StructType::get(pointer, pointer, byte));
  if (options.target == Target::CUDAEmulator) {
    llvm::Expected<llvm::GlobalVariable *> table = moveToEmulator(std::move(kernels), host);
    if (!table)
      return table.takeError();
    return deviceCode("rf_open_emulator", *table);
  }
  StringRef architecture = options.architecture.empty() ? StringRef(kDefaultArchitecture)
                                                        : StringRef(options.architecture);
  if (llvm::Error error = compileToPTX(*kernels, architecture).moveInto(native.ptx))
    return error;
  return deviceCode("rf_open_cuda", defineText(host, "rf_ptx", native.ptx));
}

/// The name of the runtime::CompiledEntry with that number.
static std::string entrySymbol(size_t number) { return "rf_entry_" + std::to_string(number); }

/// Adds the lowered `source` to `native`, as its last entry.
static LogicalResult translate(ModuleOp source, NativeModule &native,
                               const CompileOptions &options) {
  std::unique_ptr<llvm::Module> kernels;
  if (options.target != Target::CPU) {
    OwningOpRef<gpu::GPUModuleOp> device = *source.getOps<gpu::GPUModuleOp>().begin();
    device.get()->remove();
    if (kernels = translateModuleToLLVMIR(*device, *native.context, "kernels"); !kernels)
      return failure();
  }
  std::unique_ptr<llvm::Module> host = translateModuleToLLVMIR(source, *native.context, "rf");
  if (!host)
    return failure();
  native.processor.adopt(*host);
  llvm::Expected<llvm::Constant *> code =
      embed(std::move(kernels), *host, native, options, precisionOf(source));
  if (!code)
    return emitError(UnknownLoc::get(source.getContext()), llvm::toString(code.takeError()));
  for (llvm::GlobalValue &global : host->global_values())
    if (!global.isDeclaration())
      global.setLinkage(llvm::GlobalValue::InternalLinkage);
  auto *entry = llvm::ConstantStruct::getAnon(
      {defineText(*host, "rf_name", native.entries.back().name),
       defineText(*host, "rf_signature", native.entries.back().signature),
       host->getFunction(runtime::kEntrySymbol), *code});
  define(*host, entrySymbol(native.entries.size() - 1), entry)
      ->setLinkage(llvm::GlobalValue::ExternalLinkage);
  if (!native.module)
    native.module = std::move(host);
  else if (llvm::Linker::linkModules(*native.module, std::move(host)))
    return emitError(source.getLoc(), "cannot link the entry points");
  return success();
}

/// Gathers the entries into the runtime::Compiled.
static void defineCompiled(NativeModule &native) {
  llvm::Module &module = *native.module;
  SmallVector<llvm::Constant *> entries;
  for (size_t number = 0; number < native.entries.size(); ++number) {
    llvm::GlobalVariable *single = module.getGlobalVariable(entrySymbol(number));
    entries.push_back(single->getInitializer());
    single->eraseFromParent();
  }
  auto *compiled = llvm::ConstantStruct::getAnon(
      {defineText(module, "rf_cpu", native.processor.getName()),
       defineText(module, "rf_features",
                  " " + llvm::join(native.processor.getFeatures(), " ") + " "),
       define(module, "rf_entries", llvm::ConstantStruct::getAnon(entries)),
       llvm::ConstantInt::get(llvm::Type::getInt64Ty(*native.context), entries.size())});
  llvm::GlobalVariable *global = define(module, runtime::kCompiledSymbol, compiled);
  global->setLinkage(llvm::GlobalValue::ExternalLinkage);
  // So that two libraries in one process each see their own.
  global->setVisibility(llvm::GlobalValue::HiddenVisibility);
}

FailureOr<NativeModule> NativeModule::from(ModuleOp source, const CompileOptions &options,
                                           Progress &progress) {
  if (options.target == Target::CPU && precisionOf(source) == Precision::TF32)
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

  NativeModule native{
      std::move(*processor), {}, std::make_unique<llvm::LLVMContext>(), nullptr, {}};
  size_t count = std::max<size_t>(options.entries.size(), 1);
  for (size_t number = 0; number < count; ++number) {
    if (count > 1)
      progress.setPart(std::format("entry point {} of {}, ", number + 1, count));
    OwningOpRef<ModuleOp> copy = number + 1 < count ? source.clone() : nullptr;
    ModuleOp module = copy ? *copy : source;
    FailureOr<std::string> name =
        isolateEntry(module, options.entries.empty() ? StringRef() : options.entries[number]);
    if (failed(name) ||
        failed(lower(module, options.target != Target::CPU, native.processor, cpu, progress)))
      return failure();
    Operation *lowered = module.lookupSymbol(runtime::kEntrySymbol);
    auto signature = dyn_cast_or_null<StringAttr>(lowered->removeAttr(kSignatureAttr));
    if (!signature)
      return lowered->emitError() << "needs a string as its " << kSignatureAttr;
    native.entries.push_back({*name, signature.str()});
    progress.setStep("translating to LLVM IR");
    if (failed(translate(module, native, options)))
      return failure();
  }
  defineCompiled(native);
  progress.setPart("");
  progress.setStep("optimizing LLVM IR");
  native.processor.optimize(*native.module);
  return native;
}

std::string NativeModule::emitObject(Progress &progress) {
  progress.setStep("generating machine code");
  return processor.emitObject(*module);
}

} // namespace rf
