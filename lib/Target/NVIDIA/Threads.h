//===- Threads.h - How the threads of a task work together ----------------===//
#pragma once

#include "rf/Conversion/CodeBuilder.h"
#include "rf/Target/LoopNest.h"

namespace rf {

/// The threads that run a task: a block, or a team of blocks. All of them must reach each call.
class Threads {
public:
  /// Reads the indices at the insertion point. `counters` is the address of one i32 per team.
  Threads(CodeBuilder &b, Value teamSize, Value counters);

  void waitForBlock();
  void waitForTeam();

  /// Combines vectors among the threads whose indices differ in the bits `[low, high)` alone. The
  /// one in which those bits are 0 gets the result.
  Value reduce(vector::CombiningKind kind, Value vector, Value low, Value high);

  /// Within the block.
  Value index, count;
  /// The block's team and its place in it.
  Value team, rank, teamSize;

private:
  Value shuffle(Value vector, Value laneMask);

  CodeBuilder &b;
  Value counters;
};

/// The bytes at the start of shared memory through which Threads::reduce passes one vector each.
constexpr int64_t kExchangeBytesPerThread = 32;

/// The block's shared memory as a `memref<?xi8>`.
Value sharedMemory(CodeBuilder &b);

/// Runs a loop nest on the threads of a block. With `usesTeam`, which needs a nest without
/// reductions, all blocks of the team share it.
void distribute(CodeBuilder &b, LoopNest &nest, Threads &threads, bool usesTeam);

/// The most threads in a block with products. Their registers leave no room for two larger blocks
/// in a multiprocessor, of which one could compute while the other waits.
constexpr int64_t kThreadsForProducts = 128;

/// Whether `op` is a `linalg.matmul` or a product of words that multiplyInTiles takes.
bool isTiledProduct(Operation *op);
/// Runs it on the threads of a block. If `start` is set, the sums begin with that number.
void multiplyInTiles(CodeBuilder &b, linalg::LinalgOp op, Value start, Threads &threads,
                     function_ref<bool(Value)> isInScratch);
/// The part of that for words.
void multiplyOnTensorCores(CodeBuilder &b, linalg::LinalgOp op, Value start, Threads &threads);

} // namespace rf
