//===- Layouts.h - Chooses the order in which stored values keep their dims ===//
#pragma once

#include "rf/IR/Dims.h"

namespace rf {

/// Reorders the dims in the types of stored values, so that each is written in the order in which
/// its largest source is read. The `fixed` ops keep theirs, and so does what the host reads.
void chooseLayouts(Block &block, const DenseSet<Operation *> &fixed,
                   const DenseSet<Value> &constants);

} // namespace rf
