//===- Run.cpp - rf-run: the reference interpreter ------------------------===//
#include "rf/Tools/Tools.h"

#include "PrintVersion.h"
#include "rf/Driver/Interpreted.h"
#include "rf/Driver/SourceFile.h"
#include "rf/IR/Signature.h"
#include "rf/Runtime/CommandLine.h"

#include <iostream>

using namespace rf;
using namespace rf::runtime;

static int run(std::vector<std::string> words) {
  std::string entry;
  std::erase_if(words, [&](StringRef word) {
    bool isEntry = word.consume_front("--entry=");
    if (isEntry)
      entry = word;
    return isEntry;
  });
  if (llvm::is_contained(words, "--version")) {
    printVersion(llvm::outs());
    return 0;
  }
  if (words.empty() || words[0] == "-h" || words[0] == "--help") {
    std::cout << "Usage: rf-run PROGRAM.mlir [--entry=FUNCTION] INPUTS... [OPTIONS]\n"
              << kCommandLineHelp;
    return words.empty() ? 1 : 0;
  }
  SourceFile source(words[0]);
  if (!source.getModule())
    return 1;
  FailureOr<FunctionOpInterface> found = findEntry(source.getModule(), entry);
  if (failed(found))
    return 1;
  auto function = dyn_cast<func::FuncOp>(found->getOperation());
  if (!function || !isProgram(function))
    throw Error(words[0], " has left the rf dialect; compile it with rf-translate");
  if (failed(verifyProgram(function)) || failed(prepareToInterpret(function)))
    return 1;

  Signature signature(ProgramSignature(function).toJSON());
  runFromCommandLine(
      std::span(words).subspan(1), signature, Path(words[0]).replace_extension(".safetensors"),
      [&](std::vector<Array> weights, int) -> Runner {
        return std::bind_front(&InterpretedContext::run,
                               InterpretedContext(function, signature, std::move(weights)));
      });
  return 0;
}

int rf::runMain(int argc, char **argv) {
  try {
    return run({argv + 1, argv + argc});
  } catch (const std::exception &exception) {
    std::cerr << "error: " << exception.what() << "\n";
    return 1;
  }
}
