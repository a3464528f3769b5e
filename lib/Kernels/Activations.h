//===- Activations.h - Chooses what stays in memory during a pause --------===//
#pragma once

#include "rf/IR/Dialect.h"

namespace rf {

/// Stores as little as it can of what the ops after the `rf.pause` of `block` need from before it.
/// They get copies of the inlined ops that lead from there to their operands.
void keepActivations(Block &block);

} // namespace rf
