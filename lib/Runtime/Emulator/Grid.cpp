//===- Grid.cpp - Runs the threads of a launch as fibers ------------------===//
//
// Each thread runs until it needs the others, and each warp until it reaches a barrier. So a thread
// sees the most of one neighbor's work and the least of the other's, and a missing barrier shows in
// one of the two orders.
//
//===----------------------------------------------------------------------===//
#undef _FORTIFY_SOURCE // Its longjmp refuses to change stacks.

#include "Grid.h"

#include "TensorCore.h"
#include "rf/Runtime/Array.h"

#include <algorithm>
#include <csetjmp>
#include <cstdlib>
#include <deque>
#include <ucontext.h>

namespace rf::runtime::emulator {
namespace {

constexpr size_t kStackBytes = size_t{128} << 10;

enum class State : uint8_t { Ready, AtShuffle, AtProduct, AtBarrier, Asleep, Done };

struct Block {
  unsigned index;
  void *shared;
};

struct Thread {
  std::shared_ptr<void> stack;
  std::jmp_buf resume{};
  State state = State::Done;
  unsigned index = 0;
  const Block *block = nullptr;
  /// For a shuffle.
  int32_t sent = 0, laneMask = 0, received = 0;
  /// For a product.
  uint32_t *registers = nullptr;
  bool isBF16 = false;
};

/// Its fibers last from launch to launch, since creating one takes system calls.
class Scheduler {
public:
  std::string run(const Grid &launched, Memory &deviceMemory) {
    grid = launched;
    memory = &deviceMemory;
    fault.clear();
    const char *order = std::getenv("RF_EMULATOR_ORDER");
    isReversed = order && std::string_view(order) == "reversed";
    unsigned together = grid.isCooperative ? grid.blocks : 1;
    for (unsigned first = 0; first < grid.blocks && fault.empty(); first += together)
      runTogether(first, together);
    if (!fault.empty())
      threads.clear(); // They stopped in the middle of the kernel.
    return fault;
  }

  /// Leaves the current thread in `state`, and returns when it is ready again.
  void pause(State state) {
    current->state = state;
    if (_setjmp(current->resume) == 0) // NOLINT(modernize-avoid-setjmp-longjmp)
      _longjmp(home, 1);
  }

  void *access(void *device, int64_t bytes, int64_t alignment) {
    void *host = memory->find(device, bytes);
    if (host && reinterpret_cast<uintptr_t>(device) % alignment == 0)
      return host;
    fault = concat(grid.kernel->name, ": thread ", current->index, " of block ",
                   current->block->index, " accesses ", bytes, " bytes at ", device, ", which is ",
                   host ? "misaligned" : "outside the device's allocations");
    _longjmp(home, 1);
  }

  Grid grid{};
  Thread *current = nullptr;

private:
  unsigned inOrder(unsigned i, unsigned count) const { return isReversed ? count - 1 - i : i; }

  static void serve();

  void addThread() {
    current = &threads.emplace_back();
    current->stack = allocateBytes(kStackBytes);
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {current->stack.get(), 0, kStackBytes};
    makecontext(&context, serve, 0);
    if (_setjmp(home) == 0) // NOLINT(modernize-avoid-setjmp-longjmp)
      setcontext(&context);
  }

  [[gnu::noinline]] void resume(Thread &thread) {
    current = &thread;
    if (_setjmp(home) == 0) // NOLINT(modernize-avoid-setjmp-longjmp)
      _longjmp(thread.resume, 1);
  }

  void runTogether(unsigned first, unsigned count) {
    while (threads.size() < size_t{count} * grid.threads)
      addThread();
    std::vector<Block> blocks;
    blocks.reserve(count);
    for (unsigned i = 0; i < count; ++i)
      blocks.push_back({inOrder(first + i, grid.blocks), memory->allocate(grid.sharedBytes)});
    for (unsigned i = 0; i < count * grid.threads; ++i) {
      threads[i].state = State::Ready;
      threads[i].index = i % grid.threads;
      threads[i].block = &blocks[i / grid.threads];
    }
    for (bool isDone = false; !isDone && fault.empty();) {
      isDone = true;
      hasProgressed = false;
      for (unsigned i = 0; i < count && fault.empty(); ++i)
        isDone &= runBlock(i * grid.threads);
      if (!isDone && !hasProgressed && fault.empty())
        fault = concat(grid.kernel->name, ": blocks wait for others that never come");
    }
    for (const Block &block : blocks)
      memory->release(block.shared);
  }

  unsigned countIn(State state, unsigned first, unsigned count) const {
    return std::count_if(threads.begin() + first, threads.begin() + first + count,
                         [&](const Thread &thread) { return thread.state == state; });
  }

  /// Runs a block until it ends, which gives true, or until it waits for another.
  bool runBlock(unsigned first) {
    for (unsigned warps = grid.threads / kWarpSize;; hasProgressed = true) {
      for (unsigned warp = 0; warp < warps; ++warp)
        runWarp(first + (inOrder(warp, warps) * kWarpSize));
      unsigned waiting = countIn(State::AtBarrier, first, grid.threads);
      if (!fault.empty() || countIn(State::Asleep, first, grid.threads) > 0)
        return false;
      if (waiting == 0)
        return true;
      if (waiting < grid.threads)
        fault = concat(grid.kernel->name, ": some threads skip a barrier");
      for (unsigned i = 0; i < grid.threads; ++i)
        threads[first + i].state = State::Ready;
    }
  }

  void runWarp(unsigned first) {
    while (fault.empty()) {
      for (unsigned lane = 0; lane < kWarpSize && fault.empty(); ++lane)
        if (Thread &thread = threads[first + inOrder(lane, kWarpSize)];
            thread.state == State::Ready || thread.state == State::Asleep) {
          State before = thread.state;
          resume(thread);
          hasProgressed |= before != State::Asleep || thread.state != State::Asleep;
        }
      unsigned shuffling = countIn(State::AtShuffle, first, kWarpSize);
      unsigned multiplying = countIn(State::AtProduct, first, kWarpSize);
      if (shuffling + multiplying == 0 || !fault.empty())
        return;
      if (std::max(shuffling, multiplying) < kWarpSize) {
        fault = concat(grid.kernel->name, ": some threads of a warp skip a ",
                       shuffling > 0 ? "shuffle" : "matrix instruction");
        return;
      }
      std::array<uint32_t *, kWarpSize> fragments{};
      for (unsigned lane = 0; lane < kWarpSize; ++lane) {
        Thread &thread = threads[first + lane];
        thread.received = threads[first + ((lane ^ thread.laneMask) % kWarpSize)].sent;
        thread.state = State::Ready;
        fragments[lane] = thread.registers;
      }
      if (multiplying > 0)
        multiplyFragments(fragments, threads[first].isBF16);
    }
  }

  Memory *memory = nullptr;
  std::deque<Thread> threads;
  std::jmp_buf home{};
  std::string fault;
  bool isReversed = false, hasProgressed = false;
};

Scheduler &scheduler() {
  static auto *instance = new Scheduler;
  return *instance;
}

void Scheduler::serve() {
  for (Scheduler &self = scheduler();; self.grid.kernel->run(self.grid.parameters))
    self.pause(State::Done);
}
} // namespace

std::string run(const Grid &grid, Memory &memory) { return scheduler().run(grid, memory); }

} // namespace rf::runtime::emulator

using namespace rf::runtime;
using emulator::scheduler;
using emulator::State;

int32_t rf_emulator_register(int32_t which) {
  const emulator::Scheduler &self = scheduler();
  switch (static_cast<Register>(which)) {
  case Register::Thread:
    return self.current->index;
  case Register::BlockSize:
    return self.grid.threads;
  case Register::Block:
    break;
  }
  return self.current->block->index;
}

void rf_emulator_barrier() { scheduler().pause(State::AtBarrier); }

int32_t rf_emulator_shuffle(int32_t value, int32_t laneMask) {
  emulator::Thread *thread = scheduler().current;
  thread->sent = value;
  thread->laneMask = laneMask;
  scheduler().pause(State::AtShuffle);
  return thread->received;
}

void rf_emulator_multiply(uint32_t *registers, int32_t isBF16) {
  emulator::Thread *thread = scheduler().current;
  thread->registers = registers;
  thread->isBF16 = isBF16 != 0;
  scheduler().pause(State::AtProduct);
}

void rf_emulator_sleep() { scheduler().pause(State::Asleep); }

void *rf_emulator_shared() { return scheduler().current->block->shared; }

void *rf_emulator_access(void *device, int64_t bytes, int64_t alignment) {
  return scheduler().access(device, bytes, alignment);
}
