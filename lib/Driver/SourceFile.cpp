#include "rf/Driver/SourceFile.h"

#include "rf/Driver/Pipelines.h"

#include "mlir/Parser/Parser.h"
#include "mlir/Support/FileUtilities.h"

namespace rf {
using namespace mlir;

SourceFile::SourceFile(StringRef path)
    : context(MLIRContext::Threading::DISABLED), handler(sources, &context) {
  context.getDiagEngine().registerHandler([](Diagnostic &diagnostic) {
    bool isPlain = isa<UnknownLoc>(diagnostic.getLocation()) &&
                   diagnostic.getSeverity() == DiagnosticSeverity::Error;
    if (isPlain)
      llvm::errs() << "error: " << diagnostic << "\n";
    return success(isPlain);
  });
  DialectRegistry registry;
  registerDialects(registry);
  context.appendDialectRegistry(registry);
  context.printOpOnDiagnostic(false);
  std::string error;
  std::unique_ptr<llvm::MemoryBuffer> text = openInputFile(path, &error);
  if (!text) {
    llvm::errs() << "error: " << error << "\n";
    return;
  }
  if (failed(verifyText(*text)))
    return;
  sources.AddNewSourceBuffer(std::move(text), SMLoc());
  module = parseSourceFile<ModuleOp>(sources, &context);
}

} // namespace rf
