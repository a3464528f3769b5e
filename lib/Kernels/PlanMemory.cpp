#include "rf/Analysis/Loops.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/ProgramPass.h"
#include "rf/Kernels/Passes.h"
#include "rf/Kernels/Stage.h"

#include <map>

namespace rf {
#define GEN_PASS_DEF_PLANMEMORY
#include "rf/KernelsPasses.h.inc"

namespace {

/// The last op that needs the memory of each value. A loop needs what it reads until its end.
DenseMap<Value, Operation *> findLastUses(ArrayRef<Operation *> ops) {
  DenseMap<Value, Operation *> lastUses;
  // The lengths of a bucketize's members serve every tensor with that dim.
  DenseMap<DimAttr, Value> members;
  for (Operation *top : ops) {
    auto use = [&](Value value) {
      Operation *user = value.getParentBlock()->findAncestorOpInBlock(*top);
      if (auto loop = dyn_cast_or_null<WhileOp>(user))
        user = loop.getBody()->getTerminator();
      lastUses[value] = user;
    };
    auto visit = [&](Operation *op) {
      for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults())) {
        use(value);
        for (DimAttr dim : withAncestors(isTensor(value) ? dimsOf(value) : DimsRef(tagOf(value))))
          if (Value lengths = members.lookup(dim))
            use(lengths);
      }
    };
    if (auto bucketize = dyn_cast<BucketizeOp>(top))
      members[tagOf(bucketize.getMembers())] = bucketize.getMembers();
    if (isa<KernelOp>(top))
      top->walk(visit);
    else
      visit(top);
  }
  return lastUses;
}

/// A value in the workspace, with the numbers of the first and the last op that need it.
struct Tenant {
  OpResult value;
  size_t begin, end;
  /// Its bits per position along its dynamic dims.
  double size;
};

double staticSize(Value value) {
  return isTensor(value) ? static_cast<double>(staticVolume(dimsOf(value))) *
                               elementTypeOf(value).getIntOrFloatBitWidth()
                         : 0;
}

/// A slot grows to its largest tenant, so the large ones move in first, and thus together.
DenseMap<Value, int64_t> assignSlots(MutableArrayRef<Tenant> tenants, bool reuse) {
  if (reuse)
    llvm::stable_sort(tenants, [](const Tenant &a, const Tenant &b) { return a.size > b.size; });
  // For each slot, the ends and the beginnings of its tenancies.
  std::vector<std::map<size_t, size_t>> slots;
  DenseMap<Value, int64_t> numbers;
  for (const Tenant &tenant : tenants) {
    auto slot = !reuse ? slots.end() : llvm::find_if(slots, [&](const auto &taken) {
      auto next = taken.lower_bound(tenant.begin);
      return next == taken.end() || next->second > tenant.end;
    });
    numbers[tenant.value] = slot - slots.begin();
    (slot == slots.end() ? slots.emplace_back() : *slot)[tenant.end] = tenant.begin;
  }
  return numbers;
}

struct PlanMemory final : ProgramPass<impl::PlanMemoryBase<PlanMemory>> {
  using ProgramPass::ProgramPass;

  void runOnProgram(func::FuncOp function) override {
    SmallVector<Operation *> ops = opsOf(function);
    DenseMap<Value, Operation *> lastUses = findLastUses(ops);
    DenseMap<Operation *, size_t> numbers;
    for (auto [number, op] : llvm::enumerate(ops))
      numbers[op] = number;

    // An initial value is stored in the slot of its loop's result.
    DenseMap<Value, Value> heirs;
    DenseSet<Value> swapped;
    for (WhileOp loop : opsOf<WhileOp>(function)) {
      for (auto [initial, result] : llvm::zip_equal(loop.getInitial(), loop.getResults()))
        if (isTensor(initial) && initial.getDefiningOp())
          heirs[initial] = result;
      swapped.insert_range(loop.getNext());
    }
    auto needsSlot = [&](OpResult result) {
      auto kernel = dyn_cast<KernelOp>(result.getOwner());
      if (!kernel)
        return !isa<WhileOp>(result.getOwner());
      return kernel.getAtLoad() ? !isReadInCalls(result) : lastUses[result] != ops.back();
    };

    auto owners = llvm::filter_to_vector(ops, hasSlots);
    SmallVector<Tenant> tenants;
    for (Operation *op : owners)
      for (OpResult result : llvm::make_filter_range(op->getResults(), needsSlot)) {
        Value last = heirs.lookup_or(result, result);
        tenants.push_back({result, numbers[op], numbers[lastUses[last]], staticSize(result)});
        // Were this slot shared, swapping would make others as large as its largest tenant.
        if (swapped.contains(result))
          tenants.back() = {result, 0, ops.size(), 0};
      }
    DenseMap<Value, int64_t> slots = assignSlots(tenants, reuse);
    for (auto [initial, result] : heirs)
      slots[result] = slots.lookup_or(initial, -1);
    for (Operation *op : owners)
      op->setAttr("slots",
                  DenseI64ArrayAttr::get(&getContext(),
                                         llvm::map_to_vector(op->getResults(), [&](Value result) {
                                           return slots.lookup_or(result, -1);
                                         })));
  }
};

} // namespace
} // namespace rf
