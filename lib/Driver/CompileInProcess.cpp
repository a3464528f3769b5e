#include "NativeModule.h"
#include "rf/Runtime/ABI.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

namespace rf {
using namespace llvm;

static Expected<LoadedCode> load(NativeModule &native) {
  if (!native.processor.isHostArchitecture())
    return createStringError("this machine cannot run code for another architecture");
  Expected<std::unique_ptr<orc::LLJIT>> jit =
      orc::LLJITBuilder().setPlatformSetUp(orc::setUpInactivePlatform).create();
  if (!jit)
    return jit.takeError();
  orc::JITDylib &library = (*jit)->getMainJITDylib();
  orc::SymbolMap symbols;
  for (const runtime::Symbol &symbol : runtime::abiSymbols())
    symbols[(*jit)->mangleAndIntern(symbol.name)] = {orc::ExecutorAddr::fromPtr(symbol.address),
                                                     JITSymbolFlags::Callable};
  cantFail(library.define(orc::absoluteSymbols(std::move(symbols))));
  if (native.processor.getLibmvecBits() > 0) {
    auto vectorMath = orc::DynamicLibrarySearchGenerator::Load("libmvec.so.1", '\0');
    if (!vectorMath)
      return vectorMath.takeError();
    library.addGenerator(std::move(*vectorMath));
  }
  if (Error error = (*jit)->addObjectFile(
          MemoryBuffer::getMemBufferCopy(native.processor.emitObject(*native.module))))
    return error;
  Expected<orc::ExecutorAddr> entry = (*jit)->lookup(runtime::kEntrySymbol);
  if (!entry)
    return entry.takeError();
  Expected<orc::ExecutorAddr> device = (*jit)->lookup(runtime::kDeviceCodeSymbol);
  if (!device)
    return device.takeError();
  return LoadedCode{native.signature, entry->toPtr<void()>(),
                    *device->toPtr<const runtime::DeviceCode *>(), std::move(*jit)};
}

FailureOr<LoadedCode> compileInProcess(mlir::ModuleOp module, const CompileOptions &options) {
  FailureOr<NativeModule> native = NativeModule::from(module, options);
  if (failed(native))
    return failure();
  Expected<LoadedCode> code = load(*native);
  if (!code)
    return mlir::emitError(module.getLoc(), toString(code.takeError()));
  return std::move(*code);
}

} // namespace rf
