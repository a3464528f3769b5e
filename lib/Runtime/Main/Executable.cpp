//===- Executable.cpp - The main function of compiled executables ---------===//
#include "rf/Runtime/CommandLine.h"
#include "rf/Runtime/Context.h"

#include <iostream>

using namespace rf::runtime;

int main(int argc, char **argv) {
  try {
    std::optional<Program> program;
    std::optional<Context> context;
    Path weights = std::filesystem::read_symlink("/proc/self/exe") += ".safetensors";
    auto makeRunner = [&](std::vector<Array> loaded, int threads) -> Runner {
      program.emplace(rf_compiled.getRunnableEntries()[0]).load(std::move(loaded), threads);
      return std::bind_front(&Context::run, &context.emplace(*program, threads));
    };
    runFromCommandLine(std::vector<std::string>(argv + 1, argv + argc),
                       Signature(rf_compiled.getEntries()[0].signature), weights, makeRunner,
                       [&](KernelObserver observer) { context->onKernel = std::move(observer); });
    return 0;
  } catch (const std::exception &exception) {
    std::cerr << "error: " << exception.what() << "\n";
    return 1;
  }
}
