//===- Executable.cpp - The main function of compiled executables ---------===//
#include "Compiled.h"
#include "rf/Runtime/CommandLine.h"
#include "rf/Runtime/Context.h"

#include <iostream>

using namespace rf::runtime;

int main(int argc, char **argv) {
  try {
    std::optional<Program> program;
    Path weights = std::filesystem::read_symlink("/proc/self/exe") += ".safetensors";
    auto makeRunner = [&](std::vector<Array> loaded, int threads) -> Runner {
      program.emplace(rf_signature, rf_entry, rf_device_code).load(std::move(loaded), threads);
      auto context = std::make_shared<Context>(*program, threads);
      return [context](const Arguments &arguments) { return context->run(arguments); };
    };
    runFromCommandLine(std::vector<std::string>(argv + 1, argv + argc), Signature(rf_signature),
                       weights, makeRunner);
    return 0;
  } catch (const std::exception &exception) {
    std::cerr << "error: " << exception.what() << "\n";
    return 1;
  }
}
