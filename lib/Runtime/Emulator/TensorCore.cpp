// The layouts are those of "Matrix Fragments for mma.m16n8k16" and "mma.m16n8k32" in the PTX ISA.
#include "TensorCore.h"

#include <bit>

namespace rf::runtime::emulator {

void multiplyFragments(std::span<uint32_t *const> lanes, bool isBF16) {
  constexpr unsigned kFirstOfB = 4, kFirstOfC = 6;
  unsigned bits = isBF16 ? 16 : 8, perRegister = 32 / bits, depth = 8 * perRegister;
  // A group of four threads holds a row of A or a column of B: half of it in one register each.
  auto element = [&](unsigned group, unsigned k, unsigned early, unsigned late) {
    const uint32_t *thread = lanes[(4 * group) + (k % (depth / 2) / perRegister)];
    return thread[k < depth / 2 ? early : late] >> (k % perRegister * bits);
  };
  for (unsigned row = 0; row < 16; ++row)
    for (unsigned column = 0; column < 8; ++column) {
      uint32_t &sum =
          lanes[(4 * (row % 8)) + (column / 2)][kFirstOfC + (2 * (row / 8)) + (column % 2)];
      for (unsigned k = 0; k < depth; ++k) {
        uint32_t a = element(row % 8, k, row / 8, (row / 8) + 2);
        uint32_t b = element(column, k, kFirstOfB, kFirstOfB + 1);
        if (isBF16)
          sum =
              std::bit_cast<uint32_t>(std::bit_cast<float>(sum) + (std::bit_cast<float>(a << 16) *
                                                                   std::bit_cast<float>(b << 16)));
        else
          sum += static_cast<uint8_t>(a) * static_cast<int8_t>(b);
      }
    }
}

} // namespace rf::runtime::emulator
