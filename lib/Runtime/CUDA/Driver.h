//===- Driver.h - The part of the CUDA driver API that we use -------------===//
//
// Declared here, so that building needs no CUDA toolkit. A unit test compares it with cuda.h.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "rf/Runtime/Device.h"

namespace rf::runtime::cuda {

/// A context, module, function, event or stream.
using Handle = void *;

constexpr int kSuccess = 0, kInvalidValue = 1, kOutOfMemory = 2, kNoDevice = 100,
              kInvalidContext = 201, kNotFound = 500, kIllegalAddress = 700, kLaunchTooLarge = 720;
constexpr int kMultiprocessorCount = 16, kCooperativeLaunch = 95;
constexpr int kPointerDeviceOrdinal = 9, kMostDynamicSharedBytes = 8;
constexpr int kEventDisableTiming = 2, kNotCapturing = 0;
constexpr int kJitErrorLog = 5, kJitErrorLogSize = 6;

/// X(name, version suffix of its symbol, parameters). Each returns a CUresult.
#define RF_CUDA_FUNCTIONS(X)                                                                       \
  X(cuInit, "", unsigned)                                                                          \
  X(cuDriverGetVersion, "", int *)                                                                 \
  X(cuGetErrorString, "", int, const char **)                                                      \
  X(cuDeviceGet, "", int *, int)                                                                   \
  X(cuDeviceGetAttribute, "", int *, int, int)                                                     \
  X(cuDevicePrimaryCtxRetain, "", Handle *, int)                                                   \
  X(cuCtxPushCurrent, "_v2", Handle)                                                               \
  X(cuCtxPopCurrent, "_v2", Handle *)                                                              \
  X(cuCtxSynchronize, "")                                                                          \
  X(cuModuleLoadDataEx, "", Handle *, const void *, unsigned, int *, void **)                      \
  X(cuModuleUnload, "", Handle)                                                                    \
  X(cuModuleGetFunction, "", Handle *, Handle, const char *)                                       \
  X(cuFuncSetAttribute, "", Handle, int, int)                                                      \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor, "", int *, Handle, int, size_t)                   \
  X(cuMemAlloc, "_v2", void **, size_t)                                                            \
  X(cuMemFree, "_v2", void *)                                                                      \
  X(cuMemAllocHost, "_v2", void **, size_t)                                                        \
  X(cuMemFreeHost, "", void *)                                                                     \
  X(cuMemcpyHtoDAsync, "_v2", void *, const void *, size_t, Handle)                                \
  X(cuMemcpyDtoHAsync, "_v2", void *, const void *, size_t, Handle)                                \
  X(cuMemcpyDtoDAsync, "_v2", void *, const void *, size_t, Handle)                                \
  X(cuMemsetD8Async, "", void *, unsigned char, size_t, Handle)                                    \
  X(cuPointerGetAttribute, "", void *, int, const void *)                                          \
  X(cuEventCreate, "", Handle *, unsigned)                                                         \
  X(cuEventRecord, "", Handle, Handle)                                                             \
  X(cuEventDestroy, "_v2", Handle)                                                                 \
  X(cuStreamWaitEvent, "", Handle, Handle, unsigned)                                               \
  X(cuStreamIsCapturing, "", Handle, int *)                                                        \
  X(cuStreamSynchronize, "", Handle)                                                               \
  X(cuLaunchKernel, "", Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,        \
    unsigned, Handle, void **, void **)                                                            \
  X(cuLaunchCooperativeKernel, "", Handle, unsigned, unsigned, unsigned, unsigned, unsigned,       \
    unsigned, unsigned, Handle, void **)

struct Blas;

struct Driver {
#define RF_DECLARE(name, version, ...) int (*name)(__VA_ARGS__) = nullptr;
  RF_CUDA_FUNCTIONS(RF_DECLARE)
#undef RF_DECLARE
  /// Loads cuBLASLt when it is first called. Throws a DeviceError if it cannot.
  const Blas &(*getBlas)() = nullptr;

  /// Throws a DeviceError that names `call` unless `result` is a success.
  void check(int result, std::string_view call, std::string_view details = {}) const;
};

#define RF_CUDA(driver, name, ...) (driver).check((driver).name(__VA_ARGS__), #name)

/// `driver` is initialized and lasts as long as the process.
DeviceProgram *openProgram(const Driver &driver, const void *image, Precision precision);

} // namespace rf::runtime::cuda
