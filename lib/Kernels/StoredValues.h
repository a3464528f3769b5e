//===- StoredValues.h - Chooses the values that kernels store -------------===//
#pragma once

#include "rf/IR/Dialect.h"

namespace rf {

/// Puts an `rf.keep` on what the host needs in memory, and on what is too costly to compute again.
void insertKeeps(func::FuncOp function);

} // namespace rf
