//===- Loops.h - What loops do with the values that they carry ------------===//
#pragma once

#include "rf/IR/Blocks.h"

namespace rf {

/// The argument of a loop's body in whose memory `op` can append, or null.
BlockArgument findGrownArgument(AppendOp op);

/// Whether the next value of a carried tensor is in the memory of the present one.
bool growsInPlace(BlockArgument carried);

/// Whether the body of `loop` runs at most once, as that of a branch does.
bool runsOnce(WhileOp loop);

/// The condition of `op` before it was repeated or transposed. In a loop, it may tell which
/// sequences have ended.
Value findCondition(WhereOp op);

/// The dims whose lengths are 0 or 1, as `--rf-skip-finished` makes them.
Dims findSwitches(Block &block);

/// Whether all positions along `dim` share the indices of `op`, which depend on data. Vectors
/// along such a dim need no gather instructions.
bool sharesIndices(GatherOp op, DimAttr dim);

} // namespace rf
