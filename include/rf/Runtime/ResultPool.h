//===- ResultPool.h - Reuses the memory of results that callers dropped ---===//
#pragma once

#include "rf/Runtime/Array.h"

#include <mutex>

namespace rf::runtime {

/// The C library hands large blocks back to the system, and faulting them in again costs several
/// times as much as filling them.
class ResultPool : public std::enable_shared_from_this<ResultPool> {
public:
  /// Keeps at most `capacity` unused blocks.
  explicit ResultPool(size_t capacity) : capacity(capacity) {}

  Array allocate(DType dtype, Shape shape);

private:
  struct Block {
    std::shared_ptr<void> memory;
    size_t bytes;
  };

  Block take(size_t bytes);
  void giveBack(Block block);

  size_t capacity;
  std::mutex mutex;
  /// The most recently used block is last.
  std::vector<Block> unused;
};

} // namespace rf::runtime
