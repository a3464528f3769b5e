#include "rf/Runtime/Context.h"
#include "Support.h"
#include "rf/Runtime/ABI.h"

namespace rf::runtime {
namespace {

constexpr const char *kDoubling = R"({
  "dims": [{"name": "batch", "per": []}],
  "inputs": [{"name": "x", "dtype": "int64", "dims": [0]}],
  "outputs": [{"name": "y", "dtype": "int64", "dims": [0]}],
  "messages": [["got ", " of ", " values"]]})";

/// Written like compiled code: doubles its input, and fails if the first value is negative.
void doubleInput() {
  struct Buffers {
    RFBytes x, y, workspace;
  } buffers{};
  int64_t size = _mlir_ciface_rf_dim_extent(0);
  _mlir_ciface_rf_input(&buffers.x, 0);
  _mlir_ciface_rf_output(&buffers.y, 0);
  _mlir_ciface_rf_workspace(&buffers.workspace, 0, size);
  bool holds = *static_cast<int64_t *>(buffers.x.aligned) >= 0;
  _mlir_ciface_rf_check(0, &holds, buffers.x.aligned, &size);
  TaskBody body = [](void *captures, int64_t begin, int64_t end, void *) {
    auto &[x, y, workspace] = *static_cast<Buffers *>(captures);
    for (int64_t i = begin; i < end; ++i)
      static_cast<int64_t *>(y.aligned)[i] = 2 * static_cast<int64_t *>(x.aligned)[i];
  };
  rf_parallel_for(body, &buffers, size, 1, 0, 0);
}

class Contexts : public testing::Test {
protected:
  /// Runs the program on `size` times `value`.
  Array run(int64_t size, long double value) {
    return context.run({makeArray(DType::Int64, {size}, Values(size, value)), std::nullopt})[0];
  }

  /// Enough for two threads and for the pool of results.
  static constexpr int64_t kLarge = 100'000;
  Program program{{"main", kDoubling, doubleInput, {}}};
  Context context{program, 2};
};

TEST_F(Contexts, KeepAResultValidAfterLaterCalls) {
  Array first = run(kLarge, 1), second = run(kLarge, 2);
  EXPECT_EQ(valuesOf(first), Values(kLarge, 2));
  EXPECT_EQ(valuesOf(second), Values(kLarge, 4));
}

TEST_F(Contexts, ReuseTheMemoryOfADroppedResult) {
  void *dropped = run(kLarge, 1).data;
  EXPECT_EQ(run(kLarge - 1, 1).data, dropped);
}

TEST_F(Contexts, LetAResultOutliveThem) {
  Array input = makeArray(DType::Int64, {kLarge}, Values(kLarge, 3));
  Array result = Context(program, 1).run({input, std::nullopt})[0];
  EXPECT_EQ(valuesOf(result), Values(kLarge, 6));
}

TEST_F(Contexts, ReportAFailedAssertionAndStayUsable) {
  EXPECT_EQ(errorOf([&] { run(3, -7); }), "got -7 of 3 values");
  EXPECT_EQ(valuesOf(run(2, 5)), (Values{10, 10}));
}

TEST_F(Contexts, KeepTheirLargestWorkspace) {
  run(500, 1);
  run(20, 1);
  EXPECT_EQ(context.workspaceBytes(), 500U);
}

TEST_F(Contexts, RefuseAnImpossibleNumberOfThreads) {
  EXPECT_EQ(errorOf([&] { return Context(program, -1).workspaceBytes(); }),
            "the number of threads must be between 1 and 256, not -1");
}

} // namespace
} // namespace rf::runtime
