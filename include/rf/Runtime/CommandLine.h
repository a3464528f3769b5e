//===- CommandLine.h - The arguments of executables and of rf-run ---------===//
#pragma once

#include "rf/Runtime/Frame.h"
#include "rf/Runtime/Profile.h"

namespace rf::runtime {

/// The options that runFromCommandLine takes, for a usage text.
extern const char *const kCommandLineHelp;

using Runner = std::function<std::vector<Array>(const Arguments &)>;
using RunnerFactory = std::function<Runner(std::vector<Array> weights, int threads)>;

/// Reads the inputs and weights that `words` name, runs the program, and writes or prints the
/// results. `observe` sets the observer of later runs, if the runner has kernels.
void runFromCommandLine(std::span<const std::string> words, const Signature &signature,
                        const Path &defaultWeights, const RunnerFactory &makeRunner,
                        const std::function<void(KernelObserver)> &observe = {});

/// The checked weights of a program. The file is not opened if it has none.
std::vector<Array> loadWeights(const Signature &signature, const Path &path);

} // namespace rf::runtime
