//===- Device.h - Runs the kernels of a program on a GPU ------------------===//
#pragma once

#include "rf/Runtime/Frame.h"

#include <array>
#include <functional>
#include <utility>

namespace rf::runtime {

/// A failure of the driver or the device, rather than a fault in the input.
struct DeviceError : Error {
  using Error::Error;
};

struct DeviceOptions {
  /// A CUstream.
  void *stream = nullptr;
  /// Without one: the device of the inputs, else the first.
  std::optional<int> ordinal;
  /// Allocates a result on the device. Without it, such results last until the context's next run.
  std::function<Array(DType, const Shape &)> allocateResult;
};

/// See rf_launch in ABI.h.
struct Launch {
  int64_t kernel;
  std::span<const int64_t> arguments;
  int64_t tasks, work, scratchBytes, sharedBytes;
  bool hasTeams;
};

/// The device's side of one Context. All pointers are the device's unless they are called `host`.
class DeviceSession {
public:
  virtual ~DeviceSession() = default;

  /// Binds `frame`, calls `program`, and returns the results that it made with output(). These stay
  /// on the device if any argument is there, but for the updates of weights.
  virtual std::vector<Array> run(const Arguments &arguments, const DeviceOptions &options,
                                 Frame &frame, const std::function<void()> &program) = 0;

  virtual void *input(size_t index, const Array &array) = 0;
  virtual Array output(size_t index, DType dtype, const Shape &shape) = 0;
  virtual void *workspace(size_t slot, size_t bytes) = 0;
  /// Copies only if the table under `key` has changed.
  virtual void *upload(const void *key, std::span<const std::byte> host) = 0;
  /// Waits for the device. The copy lasts until the next run.
  virtual void *download(const void *data, size_t bytes) = 0;
  /// Has the run fail, when it next waits, unless the byte at `places[0]` is true.
  virtual void check(size_t message, std::array<const void *, 3> places) = 0;
  virtual void launch(const Launch &launch) = 0;

  virtual size_t workspaceBytes() const = 0;
};

/// The kernels and weights of a program, which its sessions share.
class DeviceProgram {
public:
  virtual ~DeviceProgram() = default;
  virtual std::unique_ptr<DeviceSession> createSession(const Signature &signature,
                                                       std::span<const Array> weights) = 0;
};

/// What compiled code defines as `rf_device_code`.
struct DeviceCode {
  /// One of the functions below, or null for the CPU. The caller owns the result.
  DeviceProgram *(*open)(const void *image);
  const void *image;
};

} // namespace rf::runtime

extern "C" {
/// `image` is PTX. Throws a DeviceError if there is no driver or no GPU.
rf::runtime::DeviceProgram *rf_open_cuda(const void *image);
/// `image` is a null-terminated table of EmulatedKernel.
rf::runtime::DeviceProgram *rf_open_emulator(const void *image);
}
