//===- Program.h - Compiled code with its weights -------------------------===//
#pragma once

#include "rf/Runtime/Compiled.h"

namespace rf::runtime {

/// Any number of contexts may share it.
struct Program {
  /// Throws a DeviceError if the code needs a GPU that is not there.
  explicit Program(const CompiledEntry &code)
      : name(code.name), signature(code.signature), entry(code.function),
        device(code.device.open ? code.device.open(code.device.image, code.device.precision)
                                : nullptr) {}

  /// Takes what bindWeights gave and prepares it, before the first context is made. Weights without
  /// an owner are copied if calls need them.
  void load(std::vector<Array> bound, int threads);

  /// Drops the weights and constants that `other` holds too. Both have loaded from one file.
  void shareWith(const Program &other);

  std::string name;
  Signature signature;
  void (*entry)();
  /// Those that only `constants` were made of are empty.
  std::vector<Array> weights;
  std::vector<std::shared_ptr<void>> constants;
  /// Null for the CPU.
  std::unique_ptr<DeviceProgram> device;
};

} // namespace rf::runtime
