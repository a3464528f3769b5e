#include "Memory.h"

#include <cstdlib>
#include <cstring>

namespace rf::runtime::emulator {

constexpr uintptr_t kDeviceBit = uintptr_t{1} << 54;
constexpr size_t kAlignment = 256;

static void *toggle(const void *address) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return reinterpret_cast<void *>(reinterpret_cast<uintptr_t>(address) ^ kDeviceBit);
}

void *Memory::allocate(size_t bytes) {
  void *host = nullptr;
  if (posix_memalign(&host, kAlignment, bytes + 1) != 0)
    return nullptr;
  std::memset(host, 0xff, bytes);
  sizes[reinterpret_cast<uintptr_t>(toggle(host))] = bytes;
  return toggle(host);
}

bool Memory::release(void *device) {
  if (sizes.erase(reinterpret_cast<uintptr_t>(device)) == 0)
    return false;
  std::free(toggle(device));
  return true;
}

void *Memory::find(const void *device, size_t bytes) const {
  auto address = reinterpret_cast<uintptr_t>(device);
  auto next = sizes.upper_bound(address);
  if (next == sizes.begin())
    return nullptr;
  auto [start, size] = *std::prev(next);
  return address - start <= size && bytes <= size - (address - start) ? toggle(device) : nullptr;
}

} // namespace rf::runtime::emulator
