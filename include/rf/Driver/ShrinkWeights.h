//===- ShrinkWeights.h - Stores weights as products read them -------------===//
#pragma once

#include "rf/IR/Dialect.h"
#include "rf/Runtime/Array.h"

namespace rf {

/// Replaces each weight that only products in the module's precision read, in the programs and in
/// `weights`: by one of `bf16`, or by `NAME:int8` and `NAME:scale`. Compiled in that precision, the
/// programs compute what they did. Throws a runtime::Error if the weights do not fit them.
LogicalResult shrinkWeights(ModuleOp module, runtime::NamedArrays &weights);

} // namespace rf
