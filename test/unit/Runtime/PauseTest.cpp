#include "Support.h"
#include "rf/Runtime/ABI.h"
#include "rf/Runtime/Context.h"

#include <thread>

namespace rf::runtime {
namespace {

constexpr const char *kPausing = R"({
  "dims": [{"name": "batch", "per": []}],
  "inputs": [{"name": "x", "dtype": "float64", "dims": [0]}],
  "outputs": [{"name": "y", "dtype": "float64", "dims": [0]},
              {"name": "z", "dtype": "float64", "dims": [0]}],
  "pause": {"outputs": 1, "answered": [0], "reread": []},
  "messages": [["the answer is negative"]]})";

double *fetch(void (*service)(RFBytes *, int64_t), int64_t index) {
  RFBytes bytes{};
  service(&bytes, index);
  return static_cast<double *>(bytes.aligned);
}

/// Written like compiled code: gives x + 1, and then x times the answer.
void pauseOnce() {
  int64_t size = _mlir_ciface_rf_dim_extent(0);
  double *x = fetch(_mlir_ciface_rf_input, 0), *y = fetch(_mlir_ciface_rf_output, 0);
  for (int64_t i = 0; i < size; ++i)
    y[i] = x[i] + 1;
  _mlir_ciface_rf_pause();
  double *answer = fetch(_mlir_ciface_rf_input, 1), *z = fetch(_mlir_ciface_rf_output, 1);
  bool holds = answer[0] >= 0;
  _mlir_ciface_rf_check(0, &holds, nullptr, nullptr);
  for (int64_t i = 0; i < size; ++i)
    z[i] = x[i] * answer[i];
}

class Pauses : public testing::Test {
protected:
  static Array floats(const Values &values, DType dtype = DType::Float64) {
    return makeArray(dtype, {static_cast<int64_t>(values.size())}, values);
  }

  /// The results come with their sizes.
  std::vector<Array> start(const Values &x) { return context.start({floats(x), std::nullopt}); }
  Values resume(const Array &answer) { return valuesOf(context.resume({&answer, 1})[2]); }

  Program program{{"main", kPausing, pauseOnce, {}}};
  Context context{program, 1};
};

TEST_F(Pauses, GiveTheFirstResultsAndTakeAnswers) {
  std::vector<Array> first = start({2, 3});
  ASSERT_EQ(first.size(), 2U);
  EXPECT_EQ(valuesOf(first[0]), (Values{3, 4}));
  EXPECT_EQ(valuesOf(first[1]), Values{2});
  EXPECT_EQ(resume(floats({10, 100})), (Values{20, 300}));
  EXPECT_EQ(errorOf([&] { resume(floats({10, 100})); }), "no run is paused");
}

TEST_F(Pauses, AreAnsweredWithOnesInAPlainRun) {
  EXPECT_EQ(valuesOf(context.run({floats({2, 3}), std::nullopt})[2]), (Values{2, 3}));
}

TEST_F(Pauses, EndOnAnotherThread) {
  std::thread([&] { start({2, 3}); }).join();
  EXPECT_EQ(resume(floats({1, 2})), (Values{2, 6}));
  start({2});
  std::thread([&] {
    EXPECT_EQ(errorOf([&] { resume(floats({-1})); }), "the answer is negative");
  }).join();
}

TEST_F(Pauses, KeepConvertedInputsUntilTheyAreDropped) {
  context.start({floats({2, 3}, DType::Float32), std::nullopt});
  Array other = floats({7, 7});
  EXPECT_EQ(resume(floats({1, 1})), (Values{2, 3}));

  context.start({other, std::nullopt});
  EXPECT_GT(other.owner.use_count(), 1);
  context.abandon();
  EXPECT_EQ(other.owner.use_count(), 1);
}

TEST_F(Pauses, GiveWayToTheNextRun) {
  start({1, 1, 1});
  start({5});
  EXPECT_EQ(resume(floats({2})), Values{10});
}

TEST_F(Pauses, RefuseOtherAnswers) {
  start({2, 3});
  EXPECT_EQ(errorOf([&] { resume(floats({1})); }),
            "the answer to 'y' is float64[1], but should be float64[2]");
  start({2});
  EXPECT_EQ(errorOf([&] { resume(floats({1}, DType::Float32)); }),
            "the answer to 'y' is float32[1], but should be float64[1]");
  start({2});
  EXPECT_EQ(errorOf([&] { context.resume({}); }), "the program waits for 1 answers, not 0");
}

} // namespace
} // namespace rf::runtime
