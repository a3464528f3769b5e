//===- Context.h - Runs a compiled program --------------------------------===//
#pragma once

#include "rf/Runtime/Frame.h"

#include <csetjmp>

namespace rf::runtime {

class ResultPool;

/// Compiled code with its weights. Any number of contexts may share it.
struct Program {
  Signature signature;
  void (*entry)();
  std::vector<Array> weights;
};

/// The memory for calls of one program, for one caller at a time.
class Context {
public:
  /// 0 threads means defaultThreadCount().
  Context(const Program &program, int threads);

  /// The results, in the order of Signature::outputKeys. They stay valid after later calls.
  std::vector<Array> run(const Arguments &arguments);

  /// The memory that the context keeps between calls.
  size_t workspaceBytes() const;

  /// See runParallel.
  bool shareOpenMP = false;

private:
  friend struct Services;

  /// Memory that only grows.
  struct Slot {
    std::shared_ptr<void> memory;
    size_t bytes = 0;

    void *reserve(size_t wanted);
  };

  /// False if the program failed.
  bool enter();

  const Program &program;
  int threads;
  Frame frame;
  std::vector<Array> outputs;
  std::vector<Slot> slots;
  Slot scratch;
  std::shared_ptr<ResultPool> results;
  bool isInParallelLoop = false;
  std::jmp_buf onError{};
  std::string error;
};

} // namespace rf::runtime
