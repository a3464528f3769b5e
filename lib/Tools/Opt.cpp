//===- Opt.cpp - rf-opt: runs passes on a program -------------------------===//
#include "rf/Tools/Tools.h"

#include "rf/Driver/Pipelines.h"

#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "rf/Driver/SourceFile.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/ToolOutputFile.h"

int rf::optMain(int argc, char **argv) {
  llvm::InitLLVM llvm(argc, argv);
  mlir::DialectRegistry registry;
  rf::registerDialects(registry);
  rf::registerPasses();
  mlir::registerTransformsPasses();
  auto [inputName, outputName] = mlir::registerAndParseCLIOptions(
      argc, argv, "Runs passes on RETURNN frontend programs\n", registry);

  auto config = mlir::MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    inputName = "/dev/null";
  std::string error;
  auto input = mlir::openInputFile(inputName, &error);
  auto output = input ? mlir::openOutputFile(outputName, &error) : nullptr;
  if (!output) {
    llvm::errs() << "error: " << error << "\n";
    return 1;
  }
  if (failed(rf::verifyText(*input)) ||
      failed(mlir::MlirOptMain(output->os(), std::move(input), registry, config)))
    return 1;
  output->keep();
  return 0;
}
