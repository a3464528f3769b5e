//===- LspServer.cpp - rf-lsp-server: the rf dialect in editors -----------===//
#include "rf/Tools/Tools.h"

#include "PrintVersion.h"
#include "rf/Driver/Pipelines.h"

#include "mlir/Tools/mlir-lsp-server/MlirLspServerMain.h"
#include "llvm/Support/CommandLine.h"

int rf::lspServerMain(int argc, char **argv) {
  mlir::DialectRegistry registry;
  registerDialects(registry);
  // The server adds its own options later.
  llvm::cl::HideUnrelatedOptions(llvm::ArrayRef<const llvm::cl::OptionCategory *>());
  llvm::cl::SetVersionPrinter(printVersion);
  return failed(mlir::MlirLspServerMain(argc, argv, registry)) ? 1 : 0;
}
