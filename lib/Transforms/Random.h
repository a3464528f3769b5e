//===- Random.h - Random numbers as elementwise ops -----------------------===//
#pragma once

#include "rf/Transforms/TensorBuilder.h"

namespace rf {

/// The op's result, perhaps in a wider type.
Value buildRandom(TensorBuilder &b, RandomOp op);

} // namespace rf
