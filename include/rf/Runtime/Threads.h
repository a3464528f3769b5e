//===- Threads.h - Runs the tasks of a kernel on several threads ----------===//
#pragma once

#include <cstddef>
#include <cstdint>

namespace rf::runtime {

constexpr int kMaxThreads = 256;

/// Runs the tasks [begin, end) of a kernel.
using TaskBody = void (*)(void *captures, int64_t begin, int64_t end, void *scratch);

struct ParallelLoop {
  TaskBody body;
  void *captures;
  int64_t tasks;
  /// How many tasks a thread takes at once.
  int64_t grain;
  int threads;
  /// Thread i may use `scratchStride` bytes from `scratch + i * scratchStride`.
  char *scratch;
  size_t scratchStride;
};

/// `OMP_NUM_THREADS`, or else the number of cores that the process may use.
int defaultThreadCount();

/// Runs each task once and returns when all are done. With `shareOpenMP`, borrows the threads of a
/// libgomp that the process has loaded: between PyTorch's ops those keep the cores busy.
void runParallel(const ParallelLoop &loop, bool shareOpenMP);

} // namespace rf::runtime
