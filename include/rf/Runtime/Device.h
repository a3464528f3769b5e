//===- Device.h - Runs the kernels of a program on a GPU ------------------===//
#pragma once

#include "rf/Runtime/Frame.h"

#include <array>
#include <functional>
#include <utility>

struct RFMatrices;

namespace rf::runtime {

/// With TF32, cuBLASLt may round the operands of `f32` products to 11 significant bits.
enum class Precision : uint8_t { F32, TF32 };

/// A failure of the driver or the device, rather than a fault in the input.
struct DeviceError : Error {
  using Error::Error;
};

struct DeviceOptions {
  /// A CUstream.
  void *stream = nullptr;
  /// Without one: the device of the inputs, else the first.
  std::optional<int> ordinal;
  /// Allocates a result where the program's kernels run. Without it, results on a device last
  /// until the context's next run.
  std::function<Array(DType, const Shape &)> allocateResult;
};

/// See rf_launch in ABI.h.
struct Launch {
  int64_t kernel;
  std::span<const int64_t> arguments;
  int64_t tasks, work, scratchBytes, sharedBytes;
  bool hasTeams;
};

/// See rf_gemm_f32 in ABI.h.
struct Gemm {
  enum Axis : uint8_t { Batch, Rows, Columns, Depth };
  static constexpr size_t kAxes = 4;
  struct Operand {
    /// Null for a residual or a bias that is not there.
    char *data = nullptr;
    /// In elements, and 0 along an axis that it lacks.
    std::array<int64_t, kAxes> strides{};
  };

  static Gemm from(int64_t factorBytes, const RFMatrices &lhs, const RFMatrices &rhs,
                   const RFMatrices &residual, const RFMatrices &bias, const RFMatrices &result,
                   int64_t epilogue);

  /// Of an element of the residual, the bias and the result.
  static int64_t sumBytes(int64_t factorBytes) { return factorBytes == 2 ? 4 : factorBytes; }

  /// Of an element of `lhs` and `rhs`, which is a bf16 if it has 2.
  int64_t factorBytes;
  std::array<int64_t, kAxes> sizes;
  Operand lhs, rhs, residual, bias, result;
  bool appliesRelu;
};

/// The device's side of one Context. All pointers are the device's unless they are called `host`.
class DeviceSession {
public:
  virtual ~DeviceSession() = default;

  /// Begins a run. `options` must last until its end.
  virtual void bind(const Arguments &arguments, const DeviceOptions &options, Frame &frame) = 0;
  /// Calls `program`, which runs to its pause or to its end, and sets the `outputs` that it has
  /// made with output(). These stay on the device if any argument is there, but for the updates of
  /// weights.
  virtual void run(const std::function<void()> &program, std::vector<Array> &outputs) = 0;

  virtual void *input(size_t index, const Array &array) = 0;
  virtual Array output(size_t index, DType dtype, const Shape &shape) = 0;
  virtual void *workspace(size_t slot, size_t bytes) = 0;
  virtual void *growWorkspace(size_t slot, size_t bytes) = 0;
  virtual void swapWorkspace(size_t slot, size_t other) = 0;
  /// Copies only if the table under `key` has changed.
  virtual void *upload(const void *key, std::span<const std::byte> host) = 0;
  /// Waits for the device. The copy lasts until the next one of `data`, or the next run.
  virtual void *download(const void *data, size_t bytes) = 0;
  /// Has the run fail, when it next waits, unless the byte at `places[0]` is true.
  virtual void check(size_t message, std::array<const void *, 3> places) = 0;
  virtual void launch(const Launch &launch) = 0;
  virtual void *staging(size_t bytes) = 0;
  virtual int64_t stagingLimit() const = 0;
  virtual void multiply(const Gemm &gemm) = 0;

  /// Returns once the device has done all that the run has asked for.
  virtual void wait() = 0;

  virtual size_t workspaceBytes() const = 0;
};

/// The kernels and weights of a program, which its sessions share.
class DeviceProgram {
public:
  virtual ~DeviceProgram() = default;
  virtual std::unique_ptr<DeviceSession> createSession(const Signature &signature,
                                                       std::span<const Array> weights) = 0;
};

/// The part of a compiled program that runs on a device.
struct DeviceCode {
  /// One of the functions below, or null for the CPU. The caller owns the result.
  DeviceProgram *(*open)(const void *image, Precision precision);
  const void *image;
  Precision precision;
};

} // namespace rf::runtime

extern "C" {
/// `image` is PTX. Throws a DeviceError if there is no driver or no GPU.
rf::runtime::DeviceProgram *rf_open_cuda(const void *image, rf::runtime::Precision precision);
/// `image` is a null-terminated table of EmulatedKernel.
rf::runtime::DeviceProgram *rf_open_emulator(const void *image, rf::runtime::Precision precision);
}
