#include "rf/Runtime/ResultPool.h"

namespace rf::runtime {

Array ResultPool::allocate(DType dtype, Shape shape) {
  constexpr size_t kSmallestBlock = size_t{64} << 10;
  size_t bytes = countBytes(shape, info(dtype).size);
  if (bytes < kSmallestBlock)
    return Array::allocate(dtype, std::move(shape));
  Block block = take(bytes);
  Array array;
  array.dtype = dtype;
  array.shape = std::move(shape);
  array.data = block.memory.get();
  array.owner.reset(array.data, [pool = weak_from_this(), block](void *) mutable {
    if (std::shared_ptr<ResultPool> alive = pool.lock())
      alive->giveBack(std::move(block));
  });
  return array;
}

ResultPool::Block ResultPool::take(size_t bytes) {
  std::scoped_lock lock(mutex);
  for (auto block = unused.end(); block != unused.begin();)
    if (--block; block->bytes >= bytes && block->bytes / 2 <= bytes) {
      Block found = std::move(*block);
      unused.erase(block);
      return found;
    }
  return {allocateBytes(bytes), bytes};
}

void ResultPool::giveBack(Block block) {
  std::scoped_lock lock(mutex);
  unused.push_back(std::move(block));
  if (unused.size() > capacity)
    unused.erase(unused.begin());
}

} // namespace rf::runtime
