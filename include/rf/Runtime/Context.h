//===- Context.h - Runs a compiled program --------------------------------===//
#pragma once

#include "rf/Runtime/Profile.h"
#include "rf/Runtime/Program.h"

#include <chrono>
#include <csetjmp>

namespace rf::runtime {

class Fiber;
class ResultPool;

/// Throws an Error unless a context can have so many; 0 becomes defaultThreadCount().
int checkThreadCount(int threads);

/// The memory for calls of one program, for one caller at a time. Each context has its own values
/// of the weights that the program updates.
class Context {
public:
  /// 0 threads means defaultThreadCount().
  Context(const Program &program, int threads);
  ~Context();

  /// The results, in the order of Signature::outputKeys. Those on the host stay valid after later
  /// calls. A pause is answered with ones.
  std::vector<Array> run(const Arguments &arguments);

  /// Runs a program that has a pause up to there, and gives the first of the results. The caller
  /// must leave the arguments and Pause::reread as they are until the run ends.
  std::vector<Array> start(const Arguments &arguments);
  /// Ends that run, perhaps on another thread, and gives all results.
  std::vector<Array> resume(std::span<const Array> answers);
  /// Drops a paused run, as the next one would.
  void abandon();

  /// The memory that the context keeps between calls.
  size_t workspaceBytes() const;

  /// See runParallel.
  bool shareOpenMP = false;
  DeviceOptions deviceOptions;
  /// If set, loops call this about ten times a second. What it throws ends the run.
  std::function<void()> poll;
  KernelObserver onKernel;

private:
  friend struct Program;
  friend struct Services;

  /// Memory that only grows.
  struct Slot {
    std::shared_ptr<void> memory;
    size_t bytes = 0;

    void *reserve(size_t wanted);
    /// Keeps the contents, and leaves room to spare.
    void *grow(size_t wanted);
  };

  /// Sets `error` if the program fails.
  void enter();
  void bind(const Arguments &arguments);
  /// Runs the program, or its next part.
  void proceed();
  void callProgram();

  const Program &program;
  /// The same, while it loads.
  Program *loading = nullptr;
  int threads;
  Frame frame;
  std::vector<Array> outputs;
  /// For each dim, what rf_dim_starts last gave.
  std::vector<std::vector<int64_t>> starts;
  std::vector<Slot> slots;
  Slot scratch, staging;
  std::shared_ptr<ResultPool> results;
  bool isInParallelLoop = false;
  std::chrono::steady_clock::time_point nextPoll, kernelStart;
  std::jmp_buf onError{};
  std::exception_ptr error;
  /// The stack of a program that has a pause.
  std::unique_ptr<Fiber> fiber;
  bool isPaused = false;
  /// Null for the CPU.
  std::unique_ptr<DeviceSession> device;
};

} // namespace rf::runtime
