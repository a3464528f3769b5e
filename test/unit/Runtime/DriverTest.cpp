#include "../../../lib/Runtime/CUDA/Driver.h"

#include <gtest/gtest.h>

#if __has_include(<cuda.h>)
#include <cuda.h>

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
  EXPECT_EQ(kEventDisableTiming, CU_EVENT_DISABLE_TIMING);
  EXPECT_EQ(kNotCapturing, CU_STREAM_CAPTURE_STATUS_NONE);
  EXPECT_EQ(kJitErrorLog, CU_JIT_ERROR_LOG_BUFFER);
  EXPECT_EQ(kJitErrorLogSize, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
}

} // namespace
#else
TEST(Driver, MatchesTheToolkit) { GTEST_SKIP() << "the CUDA toolkit's cuda.h was not found"; }
#endif
