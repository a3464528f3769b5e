#include "NativeModule.h"

#include "rf/Driver/Pipelines.h"
#include "rf/IR/Signature.h"
#include "rf/Runtime/ABI.h"
#include "rf/Target/CPU/Passes.h"

#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/IR/Constants.h"

namespace rf {

/// Leaves `entry` as the module's only program, under the name that the runtime calls.
static void isolate(ModuleOp module, FunctionOpInterface entry) {
  for (auto function : llvm::make_early_inc_range(module.getOps<FunctionOpInterface>())) {
    auto source = dyn_cast<func::FuncOp>(*function);
    if (function != entry && (function->hasAttr(kSignatureAttr) || (source && isProgram(source))))
      function.erase();
  }
  entry.setName(runtime::kEntrySymbol);
  entry.setPublic();
}

static LogicalResult lower(ModuleOp module, FunctionOpInterface entry, const Processor &processor,
                           StringRef cpu) {
  PassManager passes(module.getContext());
  if (!entry.front().getOps<KernelOp>().empty())
    buildKernelsToLinalgPipeline(passes);
  else if (!entry->hasAttr(kSignatureAttr))
    buildToLinalgPipeline(passes);
  if (!module->hasAttr(kProcessorAttr))
    buildLinalgToCPUPipeline(passes, processor, cpu);
  return passes.run(module);
}

FailureOr<NativeModule> NativeModule::from(ModuleOp source, const CompileOptions &options) {
  auto recorded = source->getAttrOfType<StringAttr>(kProcessorAttr);
  std::string cpu = recorded ? recorded.str() : "native";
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
  if (failed(lower(source, *entry, *processor, cpu)))
    return failure();
  Operation *lowered = source.lookupSymbol(runtime::kEntrySymbol);
  auto signature = dyn_cast_or_null<StringAttr>(lowered->removeAttr(kSignatureAttr));
  if (!signature)
    return lowered->emitError() << "needs a string as its " << kSignatureAttr;

  NativeModule native{std::move(*processor), signature.str(), std::make_unique<llvm::LLVMContext>(),
                      nullptr};
  native.module = translateModuleToLLVMIR(source, *native.context, "rf");
  if (!native.module)
    return failure();
  for (llvm::GlobalValue &global : native.module->global_values())
    if (!global.isDeclaration() && global.getName() != runtime::kEntrySymbol)
      global.setLinkage(llvm::GlobalValue::InternalLinkage);
  llvm::Constant *text = llvm::ConstantDataArray::getString(*native.context, native.signature);
  native.module->insertGlobalVariable(new llvm::GlobalVariable(
      text->getType(), true, llvm::GlobalValue::ExternalLinkage, text, runtime::kSignatureSymbol));
  // Hidden, so that two libraries in one process each call their own.
  for (const char *name : {runtime::kEntrySymbol, runtime::kSignatureSymbol})
    native.module->getNamedValue(name)->setVisibility(llvm::GlobalValue::HiddenVisibility);
  native.processor.optimize(*native.module);
  return native;
}

} // namespace rf
