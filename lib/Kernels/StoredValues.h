//===- StoredValues.h - Chooses the values that kernels store -------------===//
#pragma once

#include "rf/IR/Dialect.h"

namespace rf {

/// Puts an `rf.keep` on what the host needs in memory, and on what is too costly to compute again.
/// `costToShare` is what a store and a load for a second reader are worth, in the units of costOf.
/// With `hasLoadTime`, what follows from weights alone is stored as well.
void insertKeeps(func::FuncOp function, unsigned costToShare, bool hasLoadTime);

/// An `rf.keep` of `value` right after it, which nothing reads yet.
KeepOp keepAfter(Value value, Type type);

/// Has all readers of an inlined value take it from memory.
Operation *keep(Value value);

} // namespace rf
