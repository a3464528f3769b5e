//===- Activations.cpp ----------------------------------------------------===//
//
// All layers' activations are in memory at once, so each counts. In program order, a value that the
// backward pass reads is either stored, or computed again from others that take less further
// memory. A matmul's result is stored for the derivative of its activation, so the activation
// itself then comes for free, and so do a norm's result and a dropout mask.
//
//===----------------------------------------------------------------------===//
#include "Activations.h"

#include "StoredValues.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/Blocks.h"

namespace rf {
namespace {

/// The length that a dynamic dim is taken to have, and how much longer its extent is.
constexpr double kTypicalLength = 32, kPadded = 1.5;
/// Of values of one size, the best to store is one that a product's kernel writes anyway, then the
/// product itself, and the worst one that needs a store of its own.
constexpr double kEpilogueWeight = 1.1, kProductWeight = 1.2, kInlinedWeight = 1.3;

class ActivationKeeper {
public:
  explicit ActivationKeeper(PauseOp pause) : pause(pause), block(*pause->getBlock()) {}

  void run() {
    for (Operation &op : llvm::make_range(block.begin(), pause->getIterator()))
      for (Value value : llvm::make_filter_range(op.getResults(), isTensor))
        plan(value);
    for (Value value : stored)
      if (isInlined(value.getDefiningOp()))
        keep(value);
    for (Operation &op : llvm::make_range(std::next(pause->getIterator()), block.end())) {
      OpBuilder b(&op);
      op.walk([&](Operation *inner) {
        for (OpOperand &use : inner->getOpOperands())
          use.set(recompute(b, use.get()));
      });
    }
  }

private:
  using Values = SmallVector<Value, 4>;

  bool isAfterPause(Operation *op) const {
    return pause->isBeforeInBlock(block.findAncestorOpInBlock(*op));
  }

  double weigh(Value value) const {
    if (isHandedOver(value))
      return 0;
    auto size = static_cast<double>(staticVolume(dimsOf(value))) *
                elementTypeOf(value).getIntOrFloatBitWidth();
    for (DimAttr dim : dimsOf(value))
      if (!dim.isStatic())
        size *= kTypicalLength *
                (dim.isRagged() && !isBoundedByLengths(dim, dimsOf(value)) ? kPadded : 1);
    Operation *op = value.getDefiningOp();
    if (!isInlined(op))
      return isProduct(op) ? size * kProductWeight : size;
    return size * (isProduct(lastStored.lookup(value)) ? kEpilogueWeight : kInlinedWeight);
  }

  /// Whether the caller gets `value`, and so holds it anyway.
  bool isHandedOver(Value value) const {
    return llvm::any_of(value.getUsers(), [&](Operation *user) {
      return isa<KeepOp>(user) && llvm::is_contained(user->getUsers(), pause);
    });
  }

  void plan(Value value) {
    Operation *op = value.getDefiningOp();
    Values needed{value};
    if (isInlined(op)) {
      Values before = gatherNeeds(op);
      double size = 0;
      for (Value other : before)
        size += weigh(other);
      if (size < weigh(value))
        needed = before;
    } else {
      lastStored[value] = op;
    }
    if (llvm::any_of(value.getUsers(), [&](Operation *user) { return isAfterPause(user); }))
      stored.insert_range(needed);
    needs[value] = std::move(needed);
  }

  /// What the operands of an inlined op need, and is not stored yet.
  Values gatherNeeds(Operation *op) {
    Values all;
    Operation *last = nullptr;
    for (Value operand : op->getOperands()) {
      for (Value value : needs.lookup(operand))
        if (!stored.contains(value) && !llvm::is_contained(all, value))
          all.push_back(value);
      if (Operation *other = lastStored.lookup(operand);
          other && (!last || last->isBeforeInBlock(other)))
        last = other;
    }
    lastStored[op->getResult(0)] = last;
    return all;
  }

  Value recompute(OpBuilder &b, Value value) {
    SmallVector<Operation *> missing;
    DenseSet<Operation *> seen;
    for (SmallVector<Value> pending{value}; !pending.empty();) {
      Value next = pending.pop_back_val();
      if (Operation *op = next.getDefiningOp();
          isInlined(op) && !isAfterPause(op) && !copies.contains(next) && seen.insert(op).second) {
        missing.push_back(op);
        llvm::append_range(pending, op->getOperands());
      }
    }
    llvm::sort(missing, [](Operation *x, Operation *y) { return x->isBeforeInBlock(y); });
    for (Operation *op : missing)
      b.clone(*op, copies);
    return copies.lookupOrDefault(value);
  }

  PauseOp pause;
  Block &block;
  SetVector<Value> stored;
  /// What it would take to have each value after the pause.
  DenseMap<Value, Values> needs;
  /// Of the ops whose results a value is computed from, the last that is not inlined.
  DenseMap<Value, Operation *> lastStored;
  IRMapping copies;
};

} // namespace

void keepActivations(Block &block) {
  if (auto pauses = block.getOps<PauseOp>(); !pauses.empty())
    ActivationKeeper(*pauses.begin()).run();
}

} // namespace rf
