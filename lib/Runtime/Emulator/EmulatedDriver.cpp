//===- EmulatedDriver.cpp - The driver API for a small GPU on the CPU -----===//
//
// Work runs when it is submitted, but a copy to pinned memory arrives only once the caller waits.
// What the real driver refuses, this one refuses too.
//
//===----------------------------------------------------------------------===//
#include "EmulatedBlas.h"
#include "Grid.h"

#include <cstring>
#include <mutex>

namespace rf::runtime::emulator {
namespace {
using namespace cuda;

constexpr int kMultiprocessors = 4, kBlocksPerMultiprocessor = 2;
constexpr unsigned kMostThreads = 1024, kSharedBytesUnasked = 48 << 10, kMostSharedBytes = 99 << 10;

struct Device {
  std::mutex mutex;
  Memory memory;
  std::map<char *, size_t> pinned;
  /// What kernels have asked for.
  std::map<const void *, unsigned> sharedBytes;
  std::vector<std::pair<void *, std::string>> pendingCopies;
};

/// Never destroyed, since programs may be released at the exit of the process.
Device &device() {
  static auto *instance = new Device;
  return *instance;
}

thread_local int contextDepth = 0;
thread_local std::string lastError;

int refuse(int result, std::string message) {
  lastError = std::move(message);
  return result;
}

/// Runs a call that needs a current context.
template <typename Action>
int inContext(Action action) {
  if (contextDepth == 0)
    return refuse(kInvalidContext, "no context is current");
  std::scoped_lock lock(device().mutex);
  return action(device());
}

/// Runs a call on the host's view of some device memory.
template <typename Action>
int onMemory(const void *address, size_t bytes, Action action) {
  return inContext([&](Device &self) {
    void *host = self.memory.find(address, bytes);
    if (!host)
      return refuse(kInvalidValue, concat(bytes, " bytes at ", address, " are not on the device"));
    action(host);
    return kSuccess;
  });
}

template <typename T, typename Value>
int give(T *place, Value value) {
  *place = value;
  return kSuccess;
}

int synchronize() {
  return inContext([](Device &self) {
    for (const auto &[target, bytes] : std::exchange(self.pendingCopies, {}))
      bytes.copy(static_cast<char *>(target), bytes.size());
    return kSuccess;
  });
}

int copyToHost(void *target, const void *source, size_t bytes, Handle) {
  return onMemory(source, bytes, [&](const void *host) {
    auto next = device().pinned.upper_bound(static_cast<char *>(target));
    if (next != device().pinned.begin() &&
        target < std::prev(next)->first + std::prev(next)->second)
      device().pendingCopies.emplace_back(target,
                                          std::string(static_cast<const char *>(host), bytes));
    else
      std::memcpy(target, host, bytes);
  });
}

int findKernel(Handle *function, Handle module, const char *name) {
  for (auto *kernel = static_cast<EmulatedKernel *>(module); kernel->name; ++kernel)
    if (std::string_view(kernel->name) == name)
      return give(function, kernel);
  return refuse(kNotFound, concat("there is no kernel ", name));
}

int launch(const Grid &grid, bool isFlat) {
  if (!isFlat || grid.blocks == 0 || grid.threads == 0 || grid.threads % kWarpSize != 0 ||
      grid.threads > kMostThreads)
    return refuse(kInvalidValue, "the launch has sizes that the emulator does not take");
  if (grid.isCooperative && grid.blocks > kMultiprocessors * kBlocksPerMultiprocessor)
    return refuse(kLaunchTooLarge, "too many blocks in a cooperative launch");
  return inContext([&](Device &self) {
    if (grid.sharedBytes > std::max(self.sharedBytes[grid.kernel], kSharedBytesUnasked))
      return refuse(kInvalidValue, "the kernel has not asked for that much shared memory");
    std::string fault = run(grid, self.memory);
    return fault.empty() ? kSuccess : refuse(kIllegalAddress, fault);
  });
}

void defineMemory(Driver &driver) {
  driver.cuMemAlloc = [](void **result, size_t bytes) {
    return inContext([&](Device &self) {
      if (bytes == 0)
        return refuse(kInvalidValue, "an allocation of 0 bytes");
      return (*result = self.memory.allocate(bytes)) ? kSuccess : kOutOfMemory;
    });
  };
  driver.cuMemFree = [](void *memory) {
    return inContext(
        [&](Device &self) { return self.memory.release(memory) ? kSuccess : kInvalidValue; });
  };
  driver.cuMemAllocHost = [](void **result, size_t bytes) {
    return inContext([&](Device &self) {
      return give(result, self.pinned.emplace(new char[bytes], bytes).first->first);
    });
  };
  driver.cuMemFreeHost = [](void *memory) {
    return inContext([&](Device &self) {
      self.pinned.erase(static_cast<char *>(memory));
      delete[] static_cast<char *>(memory);
      return kSuccess;
    });
  };
  driver.cuMemcpyHtoDAsync = [](void *target, const void *source, size_t bytes, Handle) {
    return onMemory(target, bytes, [&](void *host) { std::memcpy(host, source, bytes); });
  };
  driver.cuMemcpyDtoHAsync = copyToHost;
  driver.cuMemcpyDtoDAsync = [](void *target, const void *source, size_t bytes, Handle) {
    std::string copy;
    int result =
        onMemory(source, bytes, [&](void *host) { copy.assign(static_cast<char *>(host), bytes); });
    return result != kSuccess ? result : onMemory(target, bytes, [&](void *host) {
      copy.copy(static_cast<char *>(host), bytes);
    });
  };
  driver.cuMemsetD8Async = [](void *target, unsigned char value, size_t bytes, Handle) {
    return onMemory(target, bytes, [&](void *host) { std::memset(host, value, bytes); });
  };
  driver.cuPointerGetAttribute = [](void *ordinal, int, const void *address) {
    std::scoped_lock lock(device().mutex);
    return device().memory.find(address, 1) ? give(static_cast<int *>(ordinal), 0) : kInvalidValue;
  };
}

Driver defineDriver() {
  Driver driver;
  defineMemory(driver);
  driver.getBlas = emulatedBlas;
  driver.cuGetErrorString = [](int, const char **text) { return give(text, lastError.c_str()); };
  driver.cuDeviceGet = [](int *result, int ordinal) {
    return ordinal == 0 ? give(result, 0) : refuse(kInvalidValue, "the emulator has one device");
  };
  driver.cuDeviceGetAttribute = [](int *result, int attribute, int) {
    return give(result, attribute == kMultiprocessorCount ? kMultiprocessors : 1);
  };
  driver.cuDevicePrimaryCtxRetain = [](Handle *context, int) { return give(context, &device()); };
  driver.cuCtxPushCurrent = [](Handle) { return give(&contextDepth, contextDepth + 1); };
  driver.cuCtxPopCurrent = [](Handle *) { return give(&contextDepth, contextDepth - 1); };
  driver.cuCtxSynchronize = synchronize;
  driver.cuStreamSynchronize = [](Handle) { return synchronize(); };
  driver.cuEventCreate = [](Handle *event, unsigned) {
    return inContext([&](Device &self) { return give(event, &self); });
  };
  driver.cuEventRecord = [](Handle, Handle) { return kSuccess; };
  driver.cuEventDestroy = [](Handle) { return kSuccess; };
  driver.cuStreamWaitEvent = [](Handle, Handle, unsigned) { return kSuccess; };
  driver.cuStreamIsCapturing = [](Handle, int *status) { return give(status, kNotCapturing); };
  driver.cuModuleLoadDataEx = [](Handle *module, const void *image, unsigned, int *, void **) {
    return inContext([&](Device &) { return give(module, const_cast<void *>(image)); });
  };
  driver.cuModuleUnload = [](Handle) { return kSuccess; };
  driver.cuModuleGetFunction = findKernel;
  driver.cuFuncSetAttribute = [](Handle kernel, int attribute, int bytes) {
    if (attribute != kMostDynamicSharedBytes || std::cmp_greater(bytes, kMostSharedBytes))
      return refuse(kInvalidValue, "the kernel cannot have this attribute");
    return inContext([&](Device &self) { return give(&self.sharedBytes[kernel], bytes); });
  };
  driver.cuOccupancyMaxActiveBlocksPerMultiprocessor = [](int *blocks, Handle, int, size_t) {
    return give(blocks, kBlocksPerMultiprocessor);
  };
  driver.cuLaunchKernel = [](Handle kernel, unsigned blocks, unsigned gridY, unsigned gridZ,
                             unsigned threads, unsigned blockY, unsigned blockZ, unsigned shared,
                             Handle, void **parameters, void **) {
    return launch(
        {static_cast<EmulatedKernel *>(kernel), parameters, blocks, threads, shared, false},
        gridY * gridZ * blockY * blockZ == 1);
  };
  driver.cuLaunchCooperativeKernel =
      [](Handle kernel, unsigned blocks, unsigned gridY, unsigned gridZ, unsigned threads,
         unsigned blockY, unsigned blockZ, unsigned shared, Handle, void **parameters) {
        return launch(
            {static_cast<EmulatedKernel *>(kernel), parameters, blocks, threads, shared, true},
            gridY * gridZ * blockY * blockZ == 1);
      };
  return driver;
}
} // namespace

bool withDeviceMemory(const std::function<void(Memory &)> &action) {
  return inContext([&](Device &self) {
           action(self.memory);
           return kSuccess;
         }) == kSuccess;
}

} // namespace rf::runtime::emulator

using rf::runtime::emulator::device;

rf::runtime::DeviceProgram *rf_open_emulator(const void *image, rf::runtime::Precision precision) {
  static const rf::runtime::cuda::Driver driver = rf::runtime::emulator::defineDriver();
  return openProgram(driver, image, precision);
}

void *rf_emulator_upload(const void *host, size_t bytes) {
  std::scoped_lock lock(device().mutex);
  void *memory = device().memory.allocate(bytes);
  if (memory && bytes > 0)
    std::memcpy(device().memory.find(memory, bytes), host, bytes);
  return memory;
}

int rf_emulator_download(void *host, const void *memory, size_t bytes) {
  std::scoped_lock lock(device().mutex);
  const void *source = device().memory.find(memory, bytes);
  if (source && bytes > 0)
    std::memcpy(host, source, bytes);
  return source ? 0 : 1;
}
