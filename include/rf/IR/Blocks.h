//===- Blocks.h - The loops and branches of a program ---------------------===//
#pragma once

#include "rf/IR/Dims.h"

namespace rf {

inline bool isControl(Operation *op) { return isa_and_nonnull<WhileOp, IfOp>(op); }

/// The ops of `block` and of the loops and branches in it, each before those in its bodies. Kernels
/// count as one op.
SmallVector<Operation *> opsOf(Block &block);
inline SmallVector<Operation *> opsOf(func::FuncOp function) { return opsOf(function.front()); }

template <typename Op, typename Root>
SmallVector<Op> opsOf(Root &&root) {
  SmallVector<Op> found;
  for (Operation *op : opsOf(root))
    if (auto match = dyn_cast<Op>(op))
      found.push_back(match);
  return found;
}

/// The block of `function` and the bodies of its loops and branches, outer ones first.
SmallVector<Block *> blocksOf(func::FuncOp function);

/// The values of all dims, each after those that it depends on.
SmallVector<Value> dimValuesOf(func::FuncOp function);

/// Whether `value` is defined before `op`, in its block or one around it.
bool isAvailableAt(Value value, Operation *op);

/// Whether `value` is defined in one of the bodies of `op`.
inline bool isDefinedIn(Value value, Operation *op) {
  return op->isAncestor(value.getParentBlock()->getParentOp());
}

/// The loop whose body has `value` as an argument, or null.
WhileOp findCarrier(Value value);

/// What stands for `dims` where the `carried` values of a loop or a branch are `others`.
Dims carryDims(DimsRef dims, ValueRange carried, ValueRange others);

} // namespace rf
