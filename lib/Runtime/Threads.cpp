#include "rf/Runtime/Threads.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <dlfcn.h>
#include <mutex>
#include <pthread.h>
#include <sched.h>
#include <system_error>
#include <thread>

namespace rf::runtime {
namespace {

/// How long an idle thread polls before it sleeps: enough to bridge the gap between two calls.
constexpr std::chrono::microseconds kSpinTime(500);

void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

/// Polls `isDone` for up to kSpinTime.
template <typename Predicate>
bool spinUntil(Predicate isDone) {
  for (auto end = std::chrono::steady_clock::time_point::max();;) {
    for (int i = 0; i < 64; ++i, relax())
      if (isDone())
        return true;
    auto now = std::chrono::steady_clock::now();
    if (now > end)
      return false;
    end = std::min(end, now + kSpinTime);
  }
}

/// Each thread starts on its own share, so that repeated loops find their data in that core's
/// cache, and then helps with the others'.
class Job {
public:
  void reset(const ParallelLoop &next) {
    loop = next;
    for (int thread = 0; thread < loop.threads; ++thread) {
      shares[thread].next.store(loop.tasks * thread / loop.threads, std::memory_order_relaxed);
      shares[thread].end = loop.tasks * (thread + 1) / loop.threads;
    }
  }

  void work(int thread) {
    if (thread >= loop.threads)
      return;
    for (int i = 0; i < loop.threads; ++i) {
      Share &share = shares[(thread + i) % loop.threads];
      while (share.next.load(std::memory_order_relaxed) < share.end) {
        int64_t begin = share.next.fetch_add(loop.grain, std::memory_order_relaxed);
        if (begin < share.end)
          loop.body(loop.captures, begin, std::min(begin + loop.grain, share.end),
                    loop.scratch + thread * loop.scratchStride);
      }
    }
    // Large results are written past the cache, and only a full fence orders such stores.
    std::atomic_thread_fence(std::memory_order_seq_cst);
  }

private:
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end = 0;
  };

  ParallelLoop loop{};
  std::array<Share, kMaxThreads> shares;
};

/// The caller works too and never waits for a worker that has not joined, so a worker that is slow
/// to wake costs nothing.
class Pool {
public:
  void run(const ParallelLoop &loop, bool shareOpenMP) {
    std::unique_lock lock(inUse, std::try_to_lock);
    if (!lock) // Another caller has the cores.
      return loop.body(loop.captures, 0, loop.tasks, loop.scratch);
    job.reset(loop);
    if (shareOpenMP && runOnOpenMP(loop.threads))
      return;
    startWorkers(loop.threads - 1);
    gate.store(kOpen);
    round.fetch_add(1);
    if (sleepers.load() > 0)
      round.notify_all();
    job.work(0);
    gate.fetch_and(~kOpen);
    while (!spinUntil([&] { return gate.load() == 0; }))
      std::this_thread::yield();
  }

  /// libgomp does not survive a fork.
  bool isForked = false;

private:
  static constexpr uint32_t kOpen = 1U << 31;

  bool runOnOpenMP(int threads) {
    if (!openMPParallel && !isForked)
      if (void *library = dlopen("libgomp.so.1", RTLD_NOW | RTLD_NOLOAD)) {
        openMPParallel = reinterpret_cast<OpenMPParallel>(dlsym(library, "GOMP_parallel"));
        openMPThread = reinterpret_cast<int (*)()>(dlsym(library, "omp_get_thread_num"));
      }
    if (!openMPParallel || !openMPThread)
      return false;
    auto work = [](void *self) {
      static_cast<Pool *>(self)->job.work(static_cast<Pool *>(self)->openMPThread());
    };
    openMPParallel(work, this, threads, 0);
    return true;
  }

  void startWorkers(int wanted) {
    try {
      for (; workers < wanted; ++workers)
        std::thread(&Pool::serve, this, workers + 1, round.load()).detach();
    } catch (const std::system_error &) { // NOLINT(bugprone-empty-catch)
      // The threads that exist take over the shares of those that the system refused.
    }
  }

  [[noreturn]] void serve(int thread, uint32_t seen) {
    for (;;) {
      if (!spinUntil([&] { return round.load() != seen; })) {
        sleepers.fetch_add(1);
        round.wait(seen);
        sleepers.fetch_sub(1);
      }
      seen = round.load();
      uint32_t state = gate.load();
      while ((state & kOpen) != 0 && !gate.compare_exchange_weak(state, state + 1)) {
      }
      if ((state & kOpen) != 0) {
        job.work(thread);
        gate.fetch_sub(1);
      }
    }
  }

  using OpenMPParallel = void (*)(void (*)(void *), void *, unsigned, unsigned);

  Job job;
  /// Counts the jobs; idle workers watch it.
  alignas(64) std::atomic<uint32_t> round = 0;
  /// kOpen while workers may join the job, plus the number of those that are in it.
  std::atomic<uint32_t> gate = 0;
  std::atomic<int> sleepers = 0;
  alignas(64) std::mutex inUse;
  int workers = 0;
  OpenMPParallel openMPParallel = nullptr;
  int (*openMPThread)() = nullptr;
};

/// Never destroyed, since its threads never end. A child process has none of them and starts anew.
Pool *pool = nullptr;

[[gnu::constructor]] void createPool() {
  pool = new Pool;
  pthread_atfork(nullptr, nullptr, [] {
    pool = new Pool;
    pool->isForked = true;
  });
}
} // namespace

int defaultThreadCount() {
  const char *setting = std::getenv("OMP_NUM_THREADS");
  long count = setting ? std::strtol(setting, nullptr, 10) : 0;
  cpu_set_t cores;
  if (count <= 0)
    count = sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores) : kMaxThreads;
  return static_cast<int>(std::min<long>(count, kMaxThreads));
}

void runParallel(const ParallelLoop &loop, bool shareOpenMP) { pool->run(loop, shareOpenMP); }

} // namespace rf::runtime
