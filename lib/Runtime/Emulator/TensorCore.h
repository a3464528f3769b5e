//===- TensorCore.h - The matrix instructions of a warp -------------------===//
#pragma once

#include <cstdint>
#include <span>

namespace rf::runtime::emulator {

/// `lanes` are the registers of all 32 threads; see rf_emulator_multiply.
void multiplyFragments(std::span<uint32_t *const> lanes, bool isBF16);

} // namespace rf::runtime::emulator
