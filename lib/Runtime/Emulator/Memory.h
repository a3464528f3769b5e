//===- Memory.h - The emulated device's memory ----------------------------===//
//
// A device address is a host address with a high bit set, so the host faults if it follows one, and
// the device can tell when it is given the host's.
//
//===----------------------------------------------------------------------===//
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>

namespace rf::runtime::emulator {

class Memory {
public:
  /// Filled with NaN bits; null if the host has too little.
  void *allocate(size_t bytes);
  /// False unless `device` is the start of an allocation.
  bool release(void *device);
  /// The host's address of a range within one allocation, or null.
  void *find(const void *device, size_t bytes) const;

private:
  /// By their device addresses.
  std::map<uintptr_t, size_t> sizes;
};

} // namespace rf::runtime::emulator
