//===- Tools.h - The main functions of the command-line tools -------------===//
//
// A process calls at most one of them, once.
//
//===----------------------------------------------------------------------===//
#pragma once

namespace rf {

int lspServerMain(int argc, char **argv);
int optMain(int argc, char **argv);
int runMain(int argc, char **argv);
int translateMain(int argc, char **argv);

} // namespace rf
