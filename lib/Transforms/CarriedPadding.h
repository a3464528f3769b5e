//===- CarriedPadding.h - Has a loop carry the padding of a tensor --------===//
#pragma once

#include "rf/Transforms/TensorBuilder.h"

namespace rf {

/// Whether `tensor` is an argument of a loop's body, or a result of a loop.
bool isCarried(Value tensor);

/// Gives a carried tensor dims that are as long as its extents, which `unmasked` gathers fill.
/// Fails if the loop changes the lengths.
LogicalResult carryPadding(TensorBuilder &b, Value tensor);

} // namespace rf
