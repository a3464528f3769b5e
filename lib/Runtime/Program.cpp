#include "rf/Runtime/Program.h"

#include "rf/Runtime/Context.h"

#include <cstring>
#include <map>
#include <sys/mman.h>
#include <unistd.h>

namespace rf::runtime {

static size_t roundUp(size_t number, size_t step) { return (number + step - 1) / step * step; }

/// The parts of one block, as only that is large enough for huge pages. A part that is dropped
/// gives back the pages that it has to itself.
static std::vector<std::shared_ptr<void>> allocateTogether(std::span<const size_t> sizes) {
  constexpr size_t kCacheLine = 64, kTooMany = size_t{1} << 60;
  size_t total = 0;
  for (size_t bytes : sizes)
    total = std::min(total + roundUp(bytes, kCacheLine), kTooMany);
  std::shared_ptr<void> block = allocateBytes(total);
  std::vector<std::shared_ptr<void>> parts;
  for (auto *next = static_cast<char *>(block.get()); size_t bytes : sizes) {
    parts.emplace_back(next, [block, bytes](char *start) {
      size_t page = sysconf(_SC_PAGESIZE), address = reinterpret_cast<uintptr_t>(start);
      if (size_t skipped = roundUp(address, page) - address; bytes >= skipped + page)
        madvise(start + skipped, (bytes - skipped) / page * page, MADV_DONTNEED);
    });
    next += roundUp(bytes, kCacheLine);
  }
  return parts;
}

void Program::load(std::vector<Array> bound, int threads) {
  weights = std::move(bound);
  if (!signature.constants.empty()) {
    constants = allocateTogether(signature.constants);
    Context context(*this, threads);
    context.loading = this;
    context.callProgram();
  }
  for (Array &weight : weights)
    if (weight.data && !weight.owner)
      weight = weight.copy();
}

void Program::shareWith(const Program &other) {
  std::map<std::pair<std::string_view, DType>, const Array *> held;
  for (size_t i = 0; i < other.weights.size(); ++i)
    if (const Array &weight = other.weights[i]; weight.data)
      held[{other.signature.inputs[i].name, weight.dtype}] = &weight;
  for (size_t i = 0; i < weights.size(); ++i)
    if (auto same = held.find({signature.inputs[i].name, weights[i].dtype});
        weights[i].data && same != held.end())
      weights[i] = *same->second;

  // The programs were compiled apart, so only the bytes tell which constants are the same.
  for (size_t i = 0; i < constants.size(); ++i)
    for (size_t j = 0, bytes = signature.constants[i]; j < other.constants.size(); ++j)
      if (bytes == other.signature.constants[j] &&
          std::memcmp(constants[i].get(), other.constants[j].get(), bytes) == 0) {
        constants[i] = other.constants[j];
        break;
      }
}

} // namespace rf::runtime
