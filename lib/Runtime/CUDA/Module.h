//===- Module.h - A program on one GPU ------------------------------------===//
#pragma once

#include "Driver.h"

#include <map>
#include <mutex>

namespace rf::runtime::cuda {

/// Makes a context current while it lives.
class CurrentContext {
public:
  CurrentContext(const Driver &driver, Handle context) : driver(driver) {
    RF_CUDA(driver, cuCtxPushCurrent, context);
  }
  CurrentContext(const CurrentContext &) = delete;
  ~CurrentContext() {
    Handle popped = nullptr;
    driver.cuCtxPopCurrent(&popped);
  }

private:
  const Driver &driver;
};

/// Any number of threads may use it. All but the constructor need `context` to be current.
class Module : public std::enable_shared_from_this<Module> {
public:
  /// Loads the kernels into the device's primary context, which PyTorch uses too.
  Module(const Driver &driver, const void *image, int ordinal);
  Module(const Module &) = delete;
  ~Module();

  /// Releasing the memory waits for the device.
  std::shared_ptr<void> allocate(size_t bytes);
  std::shared_ptr<void> allocatePinned(size_t bytes);
  std::shared_ptr<void> createEvent();
  std::shared_ptr<void> createBlasHandle();

  /// Uploads a weight when it is first asked for.
  void *weight(size_t index, const Array &host);
  Handle function(int64_t kernel);
  /// How many blocks of a kernel the device runs at once.
  int64_t residentBlocks(Handle function, int threads, size_t sharedBytes);

  const Driver &driver;
  const int ordinal;
  Handle context = nullptr;
  int multiprocessors = 0;
  bool canCooperate = false;

private:
  /// Calls `release` in the module's context once the device is idle. At the exit of the process
  /// the driver may be gone, and then so is what there is to release.
  void whenIdle(const std::function<void()> &release) const noexcept;
  /// The entry points of a library are modules of their own, and share these copies.
  std::shared_ptr<void> findOrUpload(const Array &host) const;

  Handle handle = nullptr;
  std::mutex mutex;
  std::map<size_t, std::shared_ptr<void>> weights;
  std::map<int64_t, Handle> functions;
};

} // namespace rf::runtime::cuda
