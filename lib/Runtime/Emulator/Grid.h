//===- Grid.h - Runs the threads of a launch as fibers --------------------===//
#pragma once

#include "Memory.h"
#include "rf/Runtime/Emulator.h"

#include <string>

namespace rf::runtime::emulator {

constexpr int kWarpSize = 32;

struct Grid {
  const EmulatedKernel *kernel;
  void **parameters;
  unsigned blocks, threads, sharedBytes;
  /// Whether all blocks run at once. Otherwise each starts when the last has ended.
  bool isCooperative;
};

/// Gives a description of the first fault, or nothing. One grid may run at a time.
std::string run(const Grid &grid, Memory &memory);

} // namespace rf::runtime::emulator
