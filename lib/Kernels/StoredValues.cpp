#include "StoredValues.h"

#include "rf/Kernels/Stage.h"

namespace rf {
namespace {

/// In the units of costOf: the most that a broadcast may repeat.
constexpr unsigned kCostToBroadcast = 4;
/// Bounds the recursion of all that walks a stage.
constexpr unsigned kMaxDepth = 200;

KeepOp keepAfter(Value value, Type type) {
  OpBuilder b(value.getContext());
  b.setInsertionPointAfterValue(value);
  return KeepOp::create(b, value.getLoc(), type, value);
}

void keepForHost(Operation *op) {
  if (auto bind = dyn_cast<BindDimOp>(op)) {
    // The runtime takes lengths as i64 in the order of the `per` dims.
    OpBuilder b(op);
    auto type = TensorType::get(tagOf(bind).getPer(), b.getI64Type());
    op->setOperand(0, keepAfter(CastOp::create(b, op->getLoc(), type, bind.getLengths()), type));
  } else if (isa<AssertOp, BucketizeOp, func::ReturnOp>(op)) {
    for (OpOperand &use : op->getOpOperands())
      if (Value value = use.get();
          isTensor(value) && (isa<func::ReturnOp>(op) || !isa<BlockArgument>(value)))
        use.set(keepAfter(value, value.getType()));
  }
}

bool isGatherSource(OpOperand &use) {
  return isa<GatherOp>(use.getOwner()) && use.getOperandNumber() == 0;
}

bool isBroadcast(OpOperand &use) {
  if (!isInlined(use.getOwner()) || isGatherSource(use))
    return false;
  return llvm::any_of(subtract(dimsOf(use.getOwner()->getResult(0)), dimsOf(use.get())),
                      [](DimAttr dim) { return dim.getSize() != 1; });
}

/// The cost of each inlined op together with the operands that it needs as often as it runs.
DenseMap<Value, unsigned> accumulateCosts(Block &block, unsigned limit) {
  DenseMap<Value, unsigned> costs;
  for (Operation &op : block) {
    if (!isInlined(&op))
      continue;
    unsigned cost = costOf(&op);
    for (OpOperand &use : op.getOpOperands())
      if (isTensor(use.get()) && !isBroadcast(use))
        cost += costs.lookup(use.get());
    costs[op.getResult(0)] = std::min(cost, limit);
  }
  return costs;
}

/// Where an inlined value is evaluated.
struct Demand {
  /// The one stage or gather that evaluates it; null if there are several.
  Operation *reader = nullptr;
  unsigned depth = 0;
};

Demand demandOn(Value value, const DenseMap<Operation *, Demand> &demands) {
  std::optional<Demand> total;
  for (OpOperand &use : value.getUses()) {
    Operation *user = use.getOwner();
    Demand next = isStored(user) ? Demand{user} : demands.lookup(user);
    if (isGatherSource(use) && next.reader)
      next.reader = user;
    total = {!total || total->reader == next.reader ? next.reader : nullptr,
             std::max(total ? total->depth : 0, next.depth + 1)};
  }
  return total.value_or(Demand());
}

void keep(Value value) {
  auto users = value.getUsers();
  auto found = llvm::find_if(users, [&](Operation *user) {
    return isa<KeepOp>(user) && user->getResult(0).getType() == value.getType();
  });
  Operation *kept = found == users.end() ? keepAfter(value, value.getType()) : *found;
  kept->moveAfter(value.getDefiningOp());
  value.replaceAllUsesExcept(kept->getResult(0), kept);
}
} // namespace

void insertKeeps(func::FuncOp function, unsigned costToShare) {
  Block &block = function.front();
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(block)))
    keepForHost(op);

  // Padded to the largest bucket, a tensor over members could be far larger than its source.
  Dims members;
  for (auto bucketize : block.getOps<BucketizeOp>())
    members.push_back(tagOf(bucketize.getMembers()));

  // Going backward stores the last value that readers share, which frees those before it.
  DenseMap<Value, unsigned> costs = accumulateCosts(block, std::max(costToShare, kCostToBroadcast));
  DenseMap<Operation *, Demand> demands;
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(llvm::reverse(block)))) {
    if (!isInlined(op))
      continue;
    Value value = op->getResult(0);
    Demand demand = demandOn(value, demands);
    bool isCostly =
        (!demand.reader && costs[value] >= costToShare) ||
        (llvm::any_of(value.getUses(), isBroadcast) && costs[value] >= kCostToBroadcast);
    if (demand.depth > kMaxDepth || (isCostly && intersect(dimsOf(value), members).empty())) {
      keep(value);
      demand = {*value.user_begin()};
    }
    demands[op] = demand;
  }
}

} // namespace rf
