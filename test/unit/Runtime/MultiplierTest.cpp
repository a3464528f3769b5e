#include "../../../lib/Runtime/CUDA/Multiplier.h"

#include "../../../lib/Runtime/Emulator/EmulatedBlas.h"
#include "Support.h"

namespace {
using namespace rf::runtime;
using namespace rf::runtime::cuda;

#define EXPECT_ERROR(statement, text)                                                              \
  EXPECT_PRED_FORMAT2(testing::IsSubstring, text, errorOf([&] { statement; }))

struct Call {
  /// In elements. `residual` is -1 if it is not added.
  int64_t lhs, rhs, residual, result;
};
std::vector<Call> calls;
int searches = 0;

/// No one follows these addresses.
char *const kBase =
    reinterpret_cast<char *>(uintptr_t{1} << 20); // NOLINT(performance-no-int-to-ptr)

/// `blas` with a product that only takes notes.
Blas recording(Blas blas) {
  calls.clear();
  searches = 0;
  blas.cublasLtMatmul = [](Handle, Handle, const void *, const void *a, Handle, const void *b,
                           Handle, const void *beta, const void *c, Handle, void *d, Handle,
                           const Algorithm *, void *, size_t, Handle) {
    auto place = [](const void *address) {
      return (static_cast<const char *>(address) - kBase) / 4;
    };
    bool isAdded = *static_cast<const float *>(beta) == 1;
    calls.push_back({place(b), place(a), isAdded ? place(c) : -1, place(d)});
    return kSuccess;
  };
  return blas;
}

Multiplier multiplierOn(const Blas &blas) {
  return {blas, nullptr, Precision::F32, [](size_t) { return kBase; }};
}

/// All matrices are dense, row by row.
Gemm dense(int64_t batch, int64_t rows, int64_t columns, int64_t depth) {
  return {sizeof(float),
          {batch, rows, columns, depth},
          {kBase, {rows * depth, depth, 0, 1}},
          {kBase, {depth * columns, 0, 1, columns}},
          {},
          {},
          {kBase, {rows * columns, columns, 1, 0}},
          false};
}

TEST(Multiplier, CutsRowsPastTwoToThe31IntoCalls) {
  Blas blas = recording(emulator::emulatedBlas());
  multiplierOn(blas).multiply(dense(1, (int64_t{1} << 31) + 5, 8, 3), nullptr);
  ASSERT_EQ(calls.size(), 2049);
  EXPECT_EQ(calls.back().lhs, int64_t{3} << 31);
  EXPECT_EQ(calls.back().rhs, 0);
  EXPECT_EQ(calls.back().result, int64_t{8} << 31);
}

TEST(Multiplier, CutsLongBatchesIntoCalls) {
  Blas blas = recording(emulator::emulatedBlas());
  multiplierOn(blas).multiply(dense(70000, 2, 5, 3), nullptr);
  ASSERT_EQ(calls.size(), 2);
  EXPECT_EQ(calls[1].lhs, 65535 * 6);
  EXPECT_EQ(calls[1].rhs, 65535 * 15);
  EXPECT_EQ(calls[1].result, 65535 * 10);
}

TEST(Multiplier, AddsUpALongDepthRowByRow) {
  constexpr int64_t kPart = 1 << 30, kDepth = (2 * kPart) + 1;
  Blas blas = recording(emulator::emulatedBlas());
  multiplierOn(blas).multiply(dense(1, 2, 5, kDepth), nullptr);
  ASSERT_EQ(calls.size(), 6);
  for (int64_t i = 0; i < 6; ++i) {
    int64_t row = i / 3, part = i % 3;
    EXPECT_EQ(calls[i].lhs, (row * kDepth) + (part * kPart));
    EXPECT_EQ(calls[i].rhs, part * kPart * 5);
    EXPECT_EQ(calls[i].residual, part > 0 ? row * 5 : -1);
  }
}

TEST(Multiplier, SearchesOncePerShapeAndAlignment) {
  Blas blas = recording(emulator::emulatedBlas());
  blas.cublasLtMatmulAlgoGetHeuristic = [](auto... arguments) -> int {
    ++searches;
    return emulator::emulatedBlas().cublasLtMatmulAlgoGetHeuristic(arguments...);
  };
  Multiplier multiplier = multiplierOn(blas);
  Gemm gemm = dense(1, 4, 8, 8);
  for (auto [shift, expected] : {std::pair(0, 1), {1024, 1}, {4, 2}, {8, 2}}) {
    gemm.lhs.data += shift;
    multiplier.multiply(gemm, nullptr);
    EXPECT_EQ(searches, expected);
  }
  multiplier.multiply(dense(1, 5, 8, 8), nullptr);
  EXPECT_EQ(searches, 3);
}

TEST(Multiplier, SaysIfThereIsNoAlgorithm) {
  Blas blas = emulator::emulatedBlas();
  blas.cublasLtMatmulAlgoGetHeuristic = [](auto...) -> int { return kSuccess; };
  EXPECT_ERROR(multiplierOn(blas).multiply(dense(1, 4, 8, 8), nullptr),
               "no algorithm for 1 products with 4 rows, 8 columns");
}

TEST(EmulatedBlas, RefusesWrongCalls) {
  Multiplier multiplier = multiplierOn(emulator::emulatedBlas());
  Gemm gemm = dense(1, 4, 8, 8);
  EXPECT_ERROR(multiplier.multiply(gemm, nullptr), "no context is current");
  gemm.lhs.strides[Gemm::Rows] = 2;
  EXPECT_ERROR(multiplier.multiply(gemm, nullptr), "the columns of a matrix overlap");
}

TEST(Blas, SaysIfItCannotBeLoaded) {
  EXPECT_ERROR(loadBlas(0), "cuBLASLt, which cannot be loaded");
}

/// Descriptors are the part of the library that needs no GPU.
TEST(Blas, TakesOurDescriptors) {
  Blas blas;
  try {
    blas = recording(loadBlas(std::numeric_limits<int>::max()));
  } catch (const DeviceError &error) {
    GTEST_SKIP() << error.what();
  }
  blas.cublasLtMatmulAlgoGetHeuristic = [](Handle, Handle, Handle, Handle, Handle, Handle, Handle,
                                           int, Heuristic *, int *found) {
    *found = 1;
    return kSuccess;
  };
  Gemm linear = dense(1, 4, 8, 16);
  linear.rhs.strides = {0, 0, 16, 1};
  linear.bias = {kBase, {0, 0, 1, 0}};
  linear.appliesRelu = true;
  for (const Gemm &gemm : {linear, dense(3, 4, 8, 16)})
    multiplierOn(blas).multiply(gemm, nullptr);
  EXPECT_EQ(calls.size(), 2);
}

} // namespace
