#include "CodeCache.h"
#include "NativeModule.h"
#include "rf/Runtime/ABI.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/Diagnostics.h"
#include "llvm/ExecutionEngine/Orc/AbsoluteSymbols.h"
#include "llvm/ExecutionEngine/Orc/LLJIT.h"

namespace rf {
using namespace llvm;

/// Compiles, and records each diagnostic as `[severity, place, message]`, with the place and the
/// message of each note after those.
static FailureOr<CompiledCode> compile(mlir::ModuleOp module, const CompileOptions &options) {
  mlir::Builder builder(module.getContext());
  SmallVector<mlir::Attribute> records;
  mlir::ScopedDiagnosticHandler recorder(module.getContext(), [&](mlir::Diagnostic &diagnostic) {
    SmallVector<mlir::Attribute> record{
        builder.getI64IntegerAttr(static_cast<int64_t>(diagnostic.getSeverity()))};
    auto add = [&](const mlir::Diagnostic &part) {
      record.push_back(mlir::LocationAttr(part.getLocation()));
      record.push_back(builder.getStringAttr(part.str()));
    };
    add(diagnostic);
    for_each(diagnostic.getNotes(), add);
    records.push_back(builder.getArrayAttr(record));
    return failure(); // Leaves it to the caller's handler.
  });
  Progress progress(module.getContext());
  FailureOr<NativeModule> native = NativeModule::from(module, options, progress);
  if (failed(native))
    return failure();
  if (!native->processor.isHostArchitecture())
    return mlir::emitError(module.getLoc(),
                           "this machine cannot run code for another architecture");
  CompiledCode code{{}, native->emitObject(progress)};
  raw_string_ostream(code.diagnostics) << builder.getArrayAttr(records);
  return code;
}

static void repeatDiagnostics(const CompiledCode &code, mlir::MLIRContext *context) {
  auto records = cast<mlir::ArrayAttr>(mlir::parseAttribute(code.diagnostics, context));
  for (auto record : records.getAsRange<mlir::ArrayAttr>()) {
    auto severity =
        static_cast<mlir::DiagnosticSeverity>(cast<mlir::IntegerAttr>(record[0]).getInt());
    mlir::Diagnostic diagnostic(cast<mlir::LocationAttr>(record[1]), severity);
    for (size_t i = 1; i < record.size(); i += 2)
      (i == 1 ? diagnostic : diagnostic.attachNote(cast<mlir::LocationAttr>(record[i])))
          << cast<mlir::StringAttr>(record[i + 1]).str();
    context->getDiagEngine().emit(std::move(diagnostic));
  }
}

/// A cache that cannot be used costs a warning.
static FailureOr<CompiledCode> compileOrReuse(mlir::ModuleOp module,
                                              const CompileOptions &options) {
  auto warn = [&](Error error) {
    if (error)
      mlir::emitWarning(module.getLoc(), toString(std::move(error)));
  };
  std::optional<CacheEntry> entry;
  warn(CacheEntry::find(module, options).moveInto(entry));
  if (std::optional<CompiledCode> stored = entry ? entry->read() : std::nullopt) {
    repeatDiagnostics(*stored, module.getContext());
    return std::move(*stored);
  }
  FailureOr<CompiledCode> code = compile(module, options);
  if (entry && succeeded(code))
    warn(entry->write(*code));
  return code;
}

static Expected<LoadedCode> load(const CompiledCode &code) {
  // This also registers LLVM's targets, which nothing has done yet if the code is from the cache.
  Expected<Processor> host = Processor::find(Processor::kBaseline);
  if (!host)
    return host.takeError();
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
  if (host->getLibmvecBits() > 0) {
    auto vectorMath = orc::DynamicLibrarySearchGenerator::Load("libmvec.so.1", '\0');
    if (!vectorMath)
      return vectorMath.takeError();
    library.addGenerator(std::move(*vectorMath));
  }
  if (Error error = (*jit)->addObjectFile(MemoryBuffer::getMemBufferCopy(code.object)))
    return error;
  Expected<orc::ExecutorAddr> compiled = (*jit)->lookup(runtime::kCompiledSymbol);
  if (!compiled)
    return compiled.takeError();
  try {
    return LoadedCode{compiled->toPtr<const runtime::Compiled *>()->getRunnableEntries()[0],
                      std::move(*jit)};
  } catch (const runtime::Error &error) {
    return createStringError(error.what());
  }
}

FailureOr<LoadedCode> compileInProcess(mlir::ModuleOp module, const CompileOptions &options) {
  FailureOr<CompiledCode> compiled = compileOrReuse(module, options);
  if (failed(compiled))
    return failure();
  Expected<LoadedCode> code = load(*compiled);
  if (!code)
    return mlir::emitError(module.getLoc(), toString(code.takeError()));
  return std::move(*code);
}

} // namespace rf
