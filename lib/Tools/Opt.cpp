//===- Opt.cpp - rf-opt: runs passes on a program -------------------------===//
#include "rf/Tools/Tools.h"

#include "PrintVersion.h"
#include "rf/Driver/Pipelines.h"
#include "rf/Driver/SourceFile.h"

#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/ToolOutputFile.h"

static constexpr llvm::StringLiteral kOverview = "Runs passes on RETURNN frontend programs\n";

/// Lists the registered passes or pipelines, as `Info` says, that have an option.
template <typename Info>
static void printEntries(llvm::StringRef title) {
  llvm::SmallVector<llvm::StringRef> names(
      llvm::make_first_range(llvm::cl::getRegisteredOptions()));
  llvm::sort(names);
  llvm::outs() << "\n" << title << ":\n";
  for (llvm::StringRef name : names)
    if (const Info *info = Info::lookup(name))
      llvm::outs() << llvm::formatv("  --{0,-26}{1}\n", name, info->getPassDescription());
}

/// In place of LLVM's, which has hundreds of lines.
static void printHelp(llvm::StringRef tool) {
  llvm::outs() << "Usage: " << tool << " [PROGRAM.mlir] [OPTIONS] PASSES...\n"
               << kOverview << R"(
Options:
  -o FILE                     The file to write; default: the standard output
  --pass-pipeline=TEXT        Passes in MLIR's textual form
  --mlir-print-ir-after-all   Print the program after each pass
  --mlir-print-debuginfo      Print source locations
  --mlir-timing               Print the time of each pass
  --help-list                 List all options, with those of the passes and of mlir-opt
  --version                   Print the version
)";
  // MLIR has no list of its passes, but this makes an option of each.
  mlir::PassPipelineCLParser options("", "");
  printEntries<mlir::PassPipelineInfo>("Pipelines");
  printEntries<mlir::PassInfo>("Passes");
}

int rf::optMain(int argc, char **argv) {
  llvm::InitLLVM llvm(argc, argv);
  mlir::DialectRegistry registry;
  rf::registerDialects(registry);
  rf::registerPasses();
  if (std::any_of(argv + 1, argv + argc, [](llvm::StringRef word) {
        return word == "--help" || word == "-help" || word == "-h";
      })) {
    printHelp(llvm::sys::path::filename(argv[0]));
    return 0;
  }
  mlir::registerTransformsPasses();
  llvm::cl::SetVersionPrinter(printVersion);
  auto [inputName, outputName] = mlir::registerAndParseCLIOptions(argc, argv, kOverview, registry);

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
