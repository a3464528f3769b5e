#include "CostlyValues.h"

#include "StoredValues.h"
#include "rf/Analysis/Loops.h"
#include "rf/Analysis/Products.h"
#include "rf/Analysis/Views.h"
#include "rf/Kernels/Stage.h"

namespace rf {
namespace {

/// In the units of costOf: the most that a broadcast may repeat.
constexpr unsigned kCostToBroadcast = 4;
/// Bounds the recursion of all that walks a stage.
constexpr unsigned kMaxDepth = 200;

bool isGatherSource(OpOperand &use) {
  return isa<GatherOp>(use.getOwner()) && use.getOperandNumber() == 0;
}

/// Whether a gather reads each element several times, as the windows of a convolution do.
bool isWindow(GatherOp op) {
  return llvm::any_of(llvm::zip_equal(toDims(op.getAlong()), op.getIndices()), [](auto axis) {
    LinearIndex index(std::get<1>(axis));
    return llvm::any_of(index.steps, [&](auto inner) {
      uint64_t span = llvm::SaturatingMultiply<uint64_t>(
          llvm::AbsoluteValue(inner.second), inner.first.getSize().value_or(kMaxLength));
      return inner.first.getSize() != 1 && llvm::any_of(index.steps, [&](auto outer) {
               uint64_t step = llvm::AbsoluteValue(outer.second);
               return outer.first != inner.first && outer.first.getSize() != 1 &&
                      step >= llvm::AbsoluteValue(inner.second) && step < span;
             });
    });
  });
}

bool isBroadcast(OpOperand &use, DimsRef switches) {
  if (!isInlined(use.getOwner()))
    return false;
  if (isGatherSource(use))
    return isWindow(cast<GatherOp>(use.getOwner()));
  return llvm::any_of(
      subtract(dimsOf(use.getOwner()->getResult(0)), dimsOf(use.get())),
      [&](DimAttr dim) { return dim.getSize() != 1 && !llvm::is_contained(switches, dim); });
}

/// The cost of each inlined op together with the operands that it needs as often as it runs.
DenseMap<Value, unsigned> accumulateCosts(Block &block, unsigned limit, DimsRef switches) {
  DenseMap<Value, unsigned> costs;
  for (Operation *op : opsOf(block)) {
    if (!isInlined(op))
      continue;
    unsigned cost = costOf(op);
    for (OpOperand &use : op->getOpOperands())
      if (isTensor(use.get()) && !isBroadcast(use, switches))
        cost += costs.lookup(use.get());
    costs[op->getResult(0)] = std::min(cost, limit);
  }
  return costs;
}

/// Where an inlined value is evaluated.
struct Demand {
  /// The one stage or gather that evaluates it; null if there are several.
  Operation *reader = nullptr;
  unsigned depth = 0;
  /// Whether that happens in each iteration of a loop that comes after the value.
  bool isRepeated = false;
};

Demand demandOn(Value value, const DenseMap<Operation *, Demand> &demands) {
  std::optional<Demand> total;
  for (OpOperand &use : value.getUses()) {
    Operation *user = use.getOwner();
    Demand next = isStored(user) ? Demand{user} : demands.lookup(user);
    if (isGatherSource(use) && next.reader)
      next.reader = user;
    total = {!total || total->reader == next.reader ? next.reader : nullptr,
             std::max(total ? total->depth : 0, next.depth + 1),
             (total && total->isRepeated) || next.isRepeated ||
                 user->getBlock() != value.getParentBlock()};
  }
  return total.value_or(Demand());
}

/// The arithmetic of views, which a kernel does on addresses.
DenseSet<Operation *> findAddressOps(Block &block) {
  DenseSet<Operation *> ops;
  for (auto gather : opsOf<GatherOp>(block))
    for (Value indices : gather.getIndices()) {
      ops.insert_range(LinearIndex(indices).ops);
      for (; matchMerge(gather) && indices.getDefiningOp<CombineOp>();
           indices = indices.getDefiningOp()->getOperand(0))
        ops.insert(indices.getDefiningOp());
    }
  return ops;
}

/// The parts of scores that would take memory for each pair of a query and a key.
DenseSet<Operation *> findPairwiseOps(Block &block) {
  DenseSet<Operation *> ops;
  for (auto attention : opsOf<AttentionOp>(block)) {
    std::optional<AttentionLayout> layout = AttentionLayout::of(attention);
    SmallVector<Value> pending{attention.getScores()};
    if (attention.getFactors())
      pending.push_back(attention.getFactors());
    while (layout && !pending.empty())
      if (Value value = pending.pop_back_val();
          isTensor(value) && isSubset({layout->query, layout->key}, dimsOf(value)) &&
          isInlined(value.getDefiningOp()) && ops.insert(value.getDefiningOp()).second)
        llvm::append_range(pending, value.getDefiningOp()->getOperands());
  }
  return ops;
}

/// Whether `op` only moves elements, in a way that its readers can follow.
bool isView(Operation *op) {
  auto gather = dyn_cast<GatherOp>(op);
  return isa<TransposeOp, ExpandDimsOp>(op) ||
         (gather && (matchMerge(gather) || llvm::all_of(gather.getIndices(), [](Value indices) {
                       return LinearIndex(indices).indirectDims().empty();
                     })));
}

} // namespace

void keepCostlyValues(Block &block, unsigned costToShare) {
  // Padded to the largest bucket, a tensor over members could be far larger than its source.
  Dims members;
  for (auto bucketize : opsOf<BucketizeOp>(block))
    members.push_back(tagOf(bucketize.getMembers()));

  // Going backward stores the last value that readers share, which frees those before it.
  Dims switches = findSwitches(block);
  DenseMap<Value, unsigned> costs =
      accumulateCosts(block, std::max(costToShare, kCostToBroadcast), switches);
  DenseMap<Operation *, Demand> demands;
  DenseSet<Operation *> neverKept = findAddressOps(block);
  neverKept.insert_range(findPairwiseOps(block));
  for (SmallVector<Operation *> ops = opsOf(block); Operation *op : llvm::reverse(ops)) {
    if (!isInlined(op))
      continue;
    Value value = op->getResult(0);
    Demand demand = demandOn(value, demands);
    bool isRepeated =
        llvm::any_of(value.getUses(), [&](OpOperand &use) { return isBroadcast(use, switches); }) ||
        (demand.isRepeated && !isView(op));
    bool isCostly = (!demand.reader && costs[value] >= costToShare) ||
                    (isRepeated && costs[value] >= kCostToBroadcast);
    isCostly = isCostly && intersect(dimsOf(value), members).empty() && !neverKept.contains(op);
    demands[op] = isCostly || demand.depth > kMaxDepth ? Demand{keep(value)} : demand;
  }
}

} // namespace rf
