#include "Module.h"

#include "Blas.h"
#include "rf/Runtime/ABI.h"

#include <algorithm>

namespace rf::runtime::cuda {

Module::Module(const Driver &driver, const void *image, int ordinal)
    : driver(driver), ordinal(ordinal) {
  int device = 0, cooperative = 0;
  RF_CUDA(driver, cuDeviceGet, &device, ordinal);
  RF_CUDA(driver, cuDeviceGetAttribute, &multiprocessors, kMultiprocessorCount, device);
  RF_CUDA(driver, cuDeviceGetAttribute, &cooperative, kCooperativeLaunch, device);
  canCooperate = cooperative != 0;
  // Never released: that would reset the device for everyone who uses it without a reference.
  RF_CUDA(driver, cuDevicePrimaryCtxRetain, &context, device);

  CurrentContext current(driver, context);
  std::array<char, 4096> log{};
  std::array options{kJitErrorLog, kJitErrorLogSize};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the API passes numbers as pointers.
  std::array<void *, 2> values{log.data(), reinterpret_cast<void *>(log.size() - 1)};
  int result =
      driver.cuModuleLoadDataEx(&handle, image, options.size(), options.data(), values.data());
  driver.check(result, "cuModuleLoadDataEx", log.data());
}

Module::~Module() {
  whenIdle([&] { driver.cuModuleUnload(handle); });
}

static void releaseWhenIdle(const Driver &driver, Handle context,
                            const std::function<void()> &release) noexcept {
  if (driver.cuCtxPushCurrent(context) != kSuccess)
    return;
  driver.cuCtxSynchronize();
  release();
  Handle popped = nullptr;
  driver.cuCtxPopCurrent(&popped);
}

void Module::whenIdle(const std::function<void()> &release) const noexcept {
  releaseWhenIdle(driver, context, release);
}

static void *allocateOn(const Driver &driver, size_t bytes) {
  void *memory = nullptr;
  int result = driver.cuMemAlloc(&memory, std::max<size_t>(bytes, 1));
  if (result == kOutOfMemory)
    throw DeviceError("out of memory on the GPU: cannot allocate ", bytes, " bytes");
  driver.check(result, "cuMemAlloc");
  return memory;
}

std::shared_ptr<void> Module::allocate(size_t bytes) {
  return {allocateOn(driver, bytes), [self = shared_from_this()](void *memory) {
            self->whenIdle([&] { self->driver.cuMemFree(memory); });
          }};
}

std::shared_ptr<void> Module::allocatePinned(size_t bytes) {
  void *pinned = nullptr;
  RF_CUDA(driver, cuMemAllocHost, &pinned, bytes);
  return {pinned, [self = shared_from_this()](void *memory) {
            self->whenIdle([&] { self->driver.cuMemFreeHost(memory); });
          }};
}

std::shared_ptr<void> Module::createEvent() {
  Handle created = nullptr;
  RF_CUDA(driver, cuEventCreate, &created, kEventDisableTiming);
  return {created, [self = shared_from_this()](Handle event) {
            self->whenIdle([&] { self->driver.cuEventDestroy(event); });
          }};
}

std::shared_ptr<void> Module::createBlasHandle() {
  const Blas &blas = driver.getBlas();
  Handle created = nullptr;
  RF_CUDA(blas, cublasLtCreate, &created);
  return {created, [self = shared_from_this(), &blas](Handle library) {
            self->whenIdle([&] { blas.cublasLtDestroy(library); });
          }};
}

std::shared_ptr<void> Module::findOrUpload(const Array &host) const {
  // A copy keeps its source alive, so that no other weight gets that address meanwhile.
  static std::map<std::tuple<Handle, void *, size_t>, std::weak_ptr<void>> copies;
  static std::mutex copiesInUse;
  std::scoped_lock lock(copiesInUse);
  std::erase_if(copies, [](const auto &entry) { return entry.second.expired(); });
  std::weak_ptr<void> &known = copies[{context, host.data, host.bytes()}];
  if (std::shared_ptr<void> memory = known.lock())
    return memory;
  std::shared_ptr<void> memory(
      allocateOn(driver, host.bytes()),
      [&driver = driver, context = context, source = host.owner](void *address) mutable {
        releaseWhenIdle(driver, context, [&] { driver.cuMemFree(address); });
        source.reset();
      });
  if (host.bytes() > 0)
    RF_CUDA(driver, cuMemcpyHtoDAsync, memory.get(), host.data, host.bytes(), nullptr);
  // Any stream may read it from now on.
  RF_CUDA(driver, cuStreamSynchronize, nullptr);
  known = memory;
  return memory;
}

void *Module::weight(size_t index, const Array &host) {
  std::scoped_lock lock(mutex);
  std::shared_ptr<void> &memory = weights[index];
  if (!memory)
    memory = findOrUpload(host);
  return memory.get();
}

Handle Module::function(int64_t kernel) {
  std::scoped_lock lock(mutex);
  Handle &found = functions[kernel];
  if (!found) {
    Handle loaded = nullptr;
    RF_CUDA(driver, cuModuleGetFunction, &loaded, handle, concat("rf_kernel_", kernel).c_str());
    RF_CUDA(driver, cuFuncSetAttribute, loaded, kMostDynamicSharedBytes, kMaxSharedBytes);
    found = loaded;
  }
  return found;
}

int64_t Module::residentBlocks(Handle function, int threads, size_t sharedBytes) {
  int blocks = 0;
  RF_CUDA(driver, cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, function, threads,
          sharedBytes);
  return std::max<int64_t>(int64_t{blocks} * multiprocessors, 1);
}

} // namespace rf::runtime::cuda
