#include "rf/Analysis/Views.h"
#include "rf/IR/ProgramPass.h"
#include "rf/Kernels/Passes.h"
#include "rf/Kernels/Stage.h"

#include <map>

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
    Block &block = function.front();
    DenseMap<Value, Operation *> lastUses = findLastUses(block);
    DenseMap<Operation *, size_t> numbers;
    for (auto [number, op] : llvm::enumerate(block))
      numbers[&op] = number;
    auto owners = llvm::filter_to_vector(llvm::make_pointer_range(block),
                                         llvm::IsaPred<KernelOp, BucketizeOp, CumsumOp>);
    SmallVector<Tenant> tenants;
    for (Operation *op : owners)
      for (OpResult result : op->getResults())
        if (auto kernel = dyn_cast<KernelOp>(op);
            !kernel || (kernel.getAtLoad() ? !isReadInCalls(result)
                                           : lastUses[result] != block.getTerminator()))
          tenants.push_back({result, numbers[op], numbers[lastUses[result]], staticSize(result)});
    DenseMap<Value, int64_t> slots = assignSlots(tenants, reuse);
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
