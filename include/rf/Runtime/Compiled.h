//===- Compiled.h - What an object file of the compiler defines -----------===//
#pragma once

#include "rf/Runtime/Device.h"

namespace rf::runtime {

struct CompiledEntry {
  const char *name, *signature;
  void (*function)();
  DeviceCode device;
};

struct Compiled {
  /// Throws an Error if this processor cannot run the code.
  std::span<const CompiledEntry> getRunnableEntries() const;
  std::span<const CompiledEntry> getEntries() const { return {entries, count}; }

  /// LLVM's names of the processor and of its features, those with a space on both sides of each.
  const char *cpu, *features;
  const CompiledEntry *entries;
  size_t count;
};

constexpr const char *kCompiledSymbol = "rf_compiled";

} // namespace rf::runtime

extern "C" const rf::runtime::Compiled rf_compiled;
