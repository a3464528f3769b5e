//===- Blas.h - The part of cuBLASLt that we use --------------------------===//
//
// Declared here, so that building needs no CUDA toolkit. A unit test compares it with cublasLt.h.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "Driver.h"

namespace rf::runtime::cuda {

constexpr int kBlasNotInitialized = 1, kBlasInvalidValue = 7, kBlasNotSupported = 15;
constexpr int kRealF32 = 0, kRealF64 = 1, kRealBF16 = 14;
constexpr int kComputeF32 = 68, kComputeF64 = 70, kComputeTF32 = 77;
/// The attributes of an operation, and their values.
constexpr int kTransposeA = 3, kTransposeB = 4, kEpilogue = 7, kBiasPointer = 8;
constexpr int kAsStored = 0, kTransposed = 1;
constexpr int kEpilogueNone = 1, kEpilogueRelu = 2, kEpilogueBias = 4;
/// Those of a layout.
constexpr int kBatchCount = 5, kBatchStride = 6;
/// Those of a preference. The alignments of B, C and D follow that of A.
constexpr int kMostWorkspace = 1, kAlignmentOfA = 5;

struct Algorithm {
  std::array<uint64_t, 8> data;
};

struct Heuristic {
  Algorithm algorithm;
  size_t workspaceBytes;
  int status;
  float waves;
  std::array<int, 4> reserved;
};

/// X(name, parameters). Each returns a cublasStatus_t.
#define RF_BLAS_FUNCTIONS(X)                                                                       \
  X(cublasLtCreate, Handle *)                                                                      \
  X(cublasLtDestroy, Handle)                                                                       \
  X(cublasLtMatmulDescCreate, Handle *, int, int)                                                  \
  X(cublasLtMatmulDescSetAttribute, Handle, int, const void *, size_t)                             \
  X(cublasLtMatmulDescDestroy, Handle)                                                             \
  X(cublasLtMatrixLayoutCreate, Handle *, int, uint64_t, uint64_t, int64_t)                        \
  X(cublasLtMatrixLayoutSetAttribute, Handle, int, const void *, size_t)                           \
  X(cublasLtMatrixLayoutDestroy, Handle)                                                           \
  X(cublasLtMatmulPreferenceCreate, Handle *)                                                      \
  X(cublasLtMatmulPreferenceSetAttribute, Handle, int, const void *, size_t)                       \
  X(cublasLtMatmulPreferenceDestroy, Handle)                                                       \
  X(cublasLtMatmulAlgoGetHeuristic, Handle, Handle, Handle, Handle, Handle, Handle, Handle, int,   \
    Heuristic *, int *)                                                                            \
  X(cublasLtMatmul, Handle, Handle, const void *, const void *, Handle, const void *, Handle,      \
    const void *, const void *, Handle, void *, Handle, const Algorithm *, void *, size_t, Handle)

struct Blas {
#define RF_DECLARE(name, ...) int (*name)(__VA_ARGS__) = nullptr;
  RF_BLAS_FUNCTIONS(RF_DECLARE)
#undef RF_DECLARE
  const char *(*cublasLtGetStatusString)(int) = nullptr;

  /// Throws a DeviceError that names `call` unless `status` is a success.
  void check(int status, std::string_view call) const;
};

/// Loads the library for a driver of the given major version of CUDA, or throws a DeviceError.
Blas loadBlas(int driverVersion);

} // namespace rf::runtime::cuda
