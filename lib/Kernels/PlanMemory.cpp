#include "rf/IR/ProgramPass.h"
#include "rf/Kernels/Passes.h"
#include "rf/Kernels/Stage.h"

namespace rf {
#define GEN_PASS_DEF_PLANMEMORY
#include "rf/KernelsPasses.h.inc"

namespace {

/// The last op of `block` that needs the memory of each value.
DenseMap<Value, Operation *> findLastUses(Block &block) {
  DenseMap<Value, Operation *> lastUses;
  // The lengths of a bucketize's members serve every tensor with that dim.
  DenseMap<DimAttr, Value> members;
  for (Operation &top : block) {
    if (auto bucketize = dyn_cast<BucketizeOp>(top))
      members[tagOf(bucketize.getMembers())] = bucketize.getMembers();
    top.walk([&](Operation *op) {
      for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults())) {
        lastUses[value] = &top;
        for (DimAttr dim : withAncestors(isTensor(value) ? dimsOf(value) : DimsRef(tagOf(value))))
          if (Value lengths = members.lookup(dim))
            lastUses[lengths] = &top;
      }
    });
  }
  return lastUses;
}

/// A slot grows to its largest tensor, so a tensor prefers one that last held the same dims.
class Slots {
public:
  int64_t take(Value value) {
    if (unused.empty()) {
      holders.push_back(value);
      return std::ssize(holders) - 1;
    }
    auto *best = llvm::find_if(unused, [&](int64_t slot) {
      return isTensor(value) && isTensor(holders[slot]) &&
             isSameSet(dimsOf(holders[slot]), dimsOf(value));
    });
    if (best == unused.end())
      best = &unused.back();
    int64_t slot = *best;
    unused.erase(best);
    holders[slot] = value;
    return slot;
  }

  void release(int64_t slot) { unused.push_back(slot); }

private:
  SmallVector<Value> holders;
  SmallVector<int64_t> unused;
};

struct PlanMemory final : ProgramPass<impl::PlanMemoryBase<PlanMemory>> {
  using ProgramPass::ProgramPass;

  void runOnProgram(func::FuncOp function) override {
    Block &block = function.front();
    DenseMap<Value, Operation *> lastUses = findLastUses(block);
    DenseMap<Operation *, SmallVector<int64_t>> releases;
    Slots slots;
    for (Operation &op : block) {
      if (isa<KernelOp, BucketizeOp, CumsumOp>(op)) {
        SmallVector<int64_t> taken;
        for (Value result : op.getResults()) {
          auto kernel = dyn_cast<KernelOp>(op);
          bool outlivesCall = kernel && (lastUses[result] == block.getTerminator() ||
                                         (kernel.getAtLoad() && isReadInCalls(result)));
          taken.push_back(outlivesCall ? -1 : slots.take(result));
          if (!outlivesCall && reuse)
            releases[lastUses[result]].push_back(taken.back());
        }
        op.setAttr("slots", DenseI64ArrayAttr::get(&getContext(), taken));
      }
      for (int64_t slot : releases.lookup(&op))
        slots.release(slot);
    }
  }
};
} // namespace
} // namespace rf
