#include "Fiber.h"

#include "rf/Runtime/Array.h"

#include <csignal>
#include <sys/mman.h>

namespace rf::runtime {

/// As for a thread. Only the pages that are touched take memory.
constexpr size_t kStackBytes = size_t{8} << 20, kGuardBytes = size_t{64} << 10;

Fiber::Fiber()
    : stack(mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0)) {
  if (stack == MAP_FAILED)
    throw Error("out of memory: cannot allocate a stack for a run that pauses");
  mprotect(stack, kGuardBytes, PROT_NONE);
}

Fiber::~Fiber() { munmap(stack, kStackBytes); }

void Fiber::enter(unsigned high, unsigned low) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): makecontext passes only ints.
  reinterpret_cast<Fiber *>(uintptr_t{high} << 32 | low)->body();
}

void Fiber::reset(std::function<void()> function) {
  body = std::move(function);
  getcontext(&inside);
  inside.uc_stack = {stack, 0, kStackBytes};
  inside.uc_link = &outside;
  auto address = reinterpret_cast<uintptr_t>(this);
  makecontext(&inside, reinterpret_cast<void (*)()>(enter), 2, static_cast<unsigned>(address >> 32),
              static_cast<unsigned>(address));
}

void Fiber::resume() {
  // The switch sets the signal mask, which must stay that of the calling thread.
  pthread_sigmask(SIG_SETMASK, nullptr, &inside.uc_sigmask);
  swapcontext(&outside, &inside);
}

void Fiber::suspend() { swapcontext(&inside, &outside); }

} // namespace rf::runtime
