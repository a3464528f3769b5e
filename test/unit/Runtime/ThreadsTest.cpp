#include "rf/Runtime/Threads.h"

#include <algorithm>
#include <atomic>
#include <gtest/gtest.h>
#include <mutex>
#include <set>
#include <thread>

namespace rf::runtime {
namespace {

/// Whether a loop runs each of its tasks once.
bool runsEachTaskOnce(int64_t tasks, int64_t grain, int threads) {
  std::vector<std::atomic<int>> counts(tasks);
  TaskBody body = [](void *captures, int64_t begin, int64_t end, void *) {
    for (int64_t task = begin; task < end; ++task)
      ++static_cast<std::atomic<int> *>(captures)[task];
  };
  runParallel({body, counts.data(), tasks, grain, threads, nullptr, 0}, /*shareOpenMP=*/false);
  return std::ranges::all_of(counts, [](const std::atomic<int> &count) { return count == 1; });
}

TEST(Threads, RunEachTaskOnce) {
  for (int threads : {1, 2, 3, 8})
    for (int64_t tasks : {0, 1, 2, 7, 1000})
      for (int64_t grain : {1, 3, 2000})
        EXPECT_TRUE(runsEachTaskOnce(tasks, grain, threads))
            << tasks << " tasks, grain " << grain << ", " << threads << " threads";
}

TEST(Threads, ServeSeveralCallersAtOnce) {
  std::atomic<int> failures = 0;
  {
    std::vector<std::jthread> callers(4);
    for (std::jthread &caller : callers)
      caller = std::jthread([&] {
        for (int round = 0; round < 200; ++round)
          failures += runsEachTaskOnce(50 + round, 2, 2 + round % 3) ? 0 : 1;
      });
  }
  EXPECT_EQ(failures, 0);
}

TEST(Threads, WorkAtTheSameTimeOnTheirOwnScratch) {
  struct Meeting {
    std::mutex mutex;
    std::set<void *> scratch;
    std::atomic<int> arrived = 0;
  } meeting;
  // No task ends before all three have begun.
  TaskBody body = [](void *captures, int64_t, int64_t, void *scratch) {
    auto &shared = *static_cast<Meeting *>(captures);
    for (++shared.arrived; shared.arrived < 3;)
      std::this_thread::yield();
    std::scoped_lock lock(shared.mutex);
    shared.scratch.insert(scratch);
  };
  std::vector<char> memory(30);
  runParallel({body, &meeting, 3, 1, 3, memory.data(), 10}, /*shareOpenMP=*/false);
  EXPECT_EQ(meeting.scratch, (std::set<void *>{memory.data(), &memory[10], &memory[20]}));
}

TEST(ThreadsDeathTest, WorkInAForkedChild) {
  ASSERT_TRUE(runsEachTaskOnce(100, 1, 2));
  EXPECT_EXIT(_exit(runsEachTaskOnce(100, 1, 2) ? 0 : 1), testing::ExitedWithCode(0), "");
}

TEST(Threads, FollowOmpNumThreads) {
  unsetenv("OMP_NUM_THREADS");
  int cores = defaultThreadCount();
  EXPECT_GE(cores, 1);
  for (auto [setting, count] :
       {std::pair{"3", 3}, {"4,2", 4}, {"100000", kMaxThreads}, {"0", cores}, {"many", cores}}) {
    setenv("OMP_NUM_THREADS", setting, /*replace=*/1);
    EXPECT_EQ(defaultThreadCount(), count) << setting;
  }
  unsetenv("OMP_NUM_THREADS");
}

} // namespace
} // namespace rf::runtime
