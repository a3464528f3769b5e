//===- Pause.h - Makes one program the forward and the backward pass ------===//
#pragma once

#include "rf/IR/Dialect.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace rf {

/// The arguments that a gradient of `output` can reach. This takes ops of any stage.
SmallVector<BlockArgument> findSources(Value output);

/// Has a program pause with its results, and then also return the gradient of each of `sources`
/// under the name `NAME:gradient`. The seeds are the answers to the results in `answered`.
void appendBackwardPass(func::FuncOp function, ArrayRef<int64_t> answered, ValueRange sources);

} // namespace rf
