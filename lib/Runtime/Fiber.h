//===- Fiber.h - A call that can stop in the middle -----------------------===//
#pragma once

#include <functional>
#include <ucontext.h>

namespace rf::runtime {

/// Runs a function on a stack of its own. Any thread may go on with it, one at a time.
class Fiber {
public:
  Fiber();
  Fiber(const Fiber &) = delete;
  ~Fiber();

  /// Has the next resume() call `function`, which must not throw. A call that is suspended ends
  /// without running its destructors.
  void reset(std::function<void()> function);
  /// Returns when the function does, or when it calls suspend().
  void resume();
  void suspend();

private:
  static void enter(unsigned high, unsigned low);

  void *stack;
  std::function<void()> body;
  ucontext_t inside{}, outside{};
};

} // namespace rf::runtime
