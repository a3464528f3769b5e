#include "../../../lib/Runtime/CUDA/Blas.h"

#include <gtest/gtest.h>

#if __has_include(<cuda.h>)
#include <cuda.h>
#if __has_include(<cublasLt.h>) // NOLINT(readability-redundant-preprocessor): another file
#include <cublasLt.h>
#define RF_HAS_BLAS
#endif

namespace {
using namespace rf::runtime::cuda;

/// What a calling convention sees of a type: its size, and that of what it points to.
template <typename T>
std::pair<size_t, size_t> layoutOf() {
  using Target = std::remove_pointer_t<T>;
  if constexpr (std::is_pointer_v<T> && std::is_scalar_v<Target>)
    return {sizeof(void *), sizeof(Target)}; // NOLINT(bugprone-sizeof-expression)
  else
    return {sizeof(T), 0}; // NOLINT(bugprone-sizeof-expression)
}

template <typename Function>
struct Layout;
template <typename Result, typename... Parameters>
struct Layout<Result(Parameters...)> {
  static std::vector<std::pair<size_t, size_t>> get() {
    return {layoutOf<Result>(), layoutOf<Parameters>()...};
  }
};

#define RF_TEXT(symbol) #symbol
#define RF_COMPARE(name, version, ...)                                                             \
  EXPECT_STREQ(#name version, RF_TEXT(name));                                                      \
  EXPECT_EQ(Layout<int(__VA_ARGS__)>::get(), Layout<decltype(name)>::get()) << #name;

TEST(Driver, HasTheFunctionsOfTheToolkit){RF_CUDA_FUNCTIONS(RF_COMPARE)}

TEST(Driver, HasTheConstantsOfTheToolkit) {
  EXPECT_EQ(kSuccess, CUDA_SUCCESS);
  EXPECT_EQ(kInvalidValue, CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(kNoDevice, CUDA_ERROR_NO_DEVICE);
  EXPECT_EQ(kMultiprocessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
  EXPECT_EQ(kCooperativeLaunch, CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH);
  EXPECT_EQ(kPointerDeviceOrdinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
  EXPECT_EQ(kMostDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
  EXPECT_EQ(kEventDisableTiming, CU_EVENT_DISABLE_TIMING);
  EXPECT_EQ(kNotCapturing, CU_STREAM_CAPTURE_STATUS_NONE);
  EXPECT_EQ(kJitErrorLog, CU_JIT_ERROR_LOG_BUFFER);
  EXPECT_EQ(kJitErrorLogSize, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
}

#ifdef RF_HAS_BLAS
#define RF_COMPARE_BLAS(name, ...) RF_COMPARE(name, "", __VA_ARGS__)

TEST(Blas, HasTheFunctionsOfTheToolkit) {
  RF_BLAS_FUNCTIONS(RF_COMPARE_BLAS)
  EXPECT_EQ(Layout<std::remove_pointer_t<decltype(Blas::cublasLtGetStatusString)>>::get(),
            Layout<decltype(cublasLtGetStatusString)>::get());
}

TEST(Blas, HasTheStructsOfTheToolkit) {
  using Theirs = cublasLtMatmulHeuristicResult_t;
  EXPECT_EQ(sizeof(Algorithm), sizeof(cublasLtMatmulAlgo_t));
  EXPECT_EQ(sizeof(Heuristic), sizeof(Theirs));
  EXPECT_EQ(offsetof(Heuristic, algorithm), offsetof(Theirs, algo));
  EXPECT_EQ(offsetof(Heuristic, workspaceBytes), offsetof(Theirs, workspaceSize));
  EXPECT_EQ(offsetof(Heuristic, status), offsetof(Theirs, state));
}

TEST(Blas, HasTheConstantsOfTheToolkit) {
  std::initializer_list<std::pair<int, int>> pairs{
      {kSuccess, CUBLAS_STATUS_SUCCESS},
      {kBlasNotInitialized, CUBLAS_STATUS_NOT_INITIALIZED},
      {kBlasInvalidValue, CUBLAS_STATUS_INVALID_VALUE},
      {kBlasNotSupported, CUBLAS_STATUS_NOT_SUPPORTED},
      {kRealF32, CUDA_R_32F},
      {kRealF64, CUDA_R_64F},
      {kRealBF16, CUDA_R_16BF},
      {kComputeF32, CUBLAS_COMPUTE_32F},
      {kComputeF64, CUBLAS_COMPUTE_64F},
      {kComputeTF32, CUBLAS_COMPUTE_32F_FAST_TF32},
      {kTransposeA, CUBLASLT_MATMUL_DESC_TRANSA},
      {kTransposeB, CUBLASLT_MATMUL_DESC_TRANSB},
      {kEpilogue, CUBLASLT_MATMUL_DESC_EPILOGUE},
      {kBiasPointer, CUBLASLT_MATMUL_DESC_BIAS_POINTER},
      {kAsStored, CUBLAS_OP_N},
      {kTransposed, CUBLAS_OP_T},
      {kEpilogueNone, CUBLASLT_EPILOGUE_DEFAULT},
      {kEpilogueRelu, CUBLASLT_EPILOGUE_RELU},
      {kEpilogueBias, CUBLASLT_EPILOGUE_BIAS},
      {kEpilogueRelu + kEpilogueBias, CUBLASLT_EPILOGUE_RELU_BIAS},
      {kBatchCount, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT},
      {kBatchStride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET},
      {kMostWorkspace, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES},
      {kAlignmentOfA, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES},
      {kAlignmentOfA + 1, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES},
      {kAlignmentOfA + 2, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES},
      {kAlignmentOfA + 3, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}};
  for (const auto &pair : pairs)
    EXPECT_EQ(pair.first, pair.second) << "entry " << &pair - pairs.begin();
}
#else
TEST(Blas, MatchesTheToolkit) { GTEST_SKIP() << "the CUDA toolkit's cublasLt.h was not found"; }
#endif

} // namespace
#else
TEST(Driver, MatchesTheToolkit) { GTEST_SKIP() << "the CUDA toolkit's cuda.h was not found"; }
#endif
