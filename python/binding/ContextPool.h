//===- ContextPool.h - The contexts of a program for concurrent callers ---===//
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace rf::python {

/// Gives each concurrent caller a context of its own, and keeps them for later calls. If the
/// program updates weights, callers take turns with one context instead, so that no update is lost.
template <typename Context>
class ContextPool {
  struct GiveBack {
    ContextPool *pool;
    std::unique_lock<std::mutex> turn;

    void operator()(Context *context) const {
      context->abandon(); // This may need the GIL, so it comes before the lock.
      std::scoped_lock lock(pool->mutex);
      pool->largestWorkspace = std::max(pool->largestWorkspace, context->workspaceBytes());
      pool->idle.emplace_back(context);
    }
  };

public:
  using Loan = std::unique_ptr<Context, GiveBack>;

  ContextPool(std::function<std::unique_ptr<Context>()> create, bool updatesWeights)
      : create(std::move(create)), updatesWeights(updatesWeights) {
    idle.push_back(this->create());
  }

  Loan borrow() {
    std::unique_lock turn =
        updatesWeights ? std::unique_lock(turns) : std::unique_lock<std::mutex>();
    std::scoped_lock lock(mutex);
    if (idle.empty())
      idle.push_back(create());
    Loan context(idle.back().release(), {this, std::move(turn)});
    idle.pop_back();
    return context;
  }

  size_t workspaceBytes() const {
    std::scoped_lock lock(mutex);
    return largestWorkspace;
  }

  void releaseMemory() {
    if (updatesWeights) // The one context holds their values.
      return;
    std::vector<std::unique_ptr<Context>> unused; // It is destroyed without the lock.
    std::scoped_lock lock(mutex);
    unused.swap(idle);
  }

private:
  std::function<std::unique_ptr<Context>()> create;
  bool updatesWeights;
  std::mutex turns;
  mutable std::mutex mutex;
  std::vector<std::unique_ptr<Context>> idle;
  size_t largestWorkspace = 0;
};

} // namespace rf::python
