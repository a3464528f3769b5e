//===- CarriedValues.h - Stores what loops carry --------------------------===//
#pragma once

#include "rf/IR/Blocks.h"

namespace rf {

/// Chooses the order of each carried tensor's dims, and has kernels store its initial and its next
/// value in that order.
void keepCarriedValues(WhileOp loop);

/// Whether a loop takes over the memory of `kept`, which nothing else may read.
bool isInitialValue(Value kept);

} // namespace rf
