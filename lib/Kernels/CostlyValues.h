//===- CostlyValues.h - Weighs storing a value against computing it again -===//
#pragma once

#include "rf/IR/Dims.h"

namespace rf {

/// Stores what would be costly to compute for a second reader, along a broadcast, or in each
/// iteration of a loop.
void keepCostlyValues(Block &block, unsigned costToShare);

} // namespace rf
