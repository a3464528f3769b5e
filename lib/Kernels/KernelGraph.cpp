//===- KernelGraph.cpp - Groups stages into kernels -----------------------===//
//
// Each stage in turn joins a kernel that it reads from, else a recent one with a loop like its own,
// else it starts a new one. A kernel keeps the parallel dims of its first reduction.
//
//===----------------------------------------------------------------------===//
#include "KernelGraph.h"

#include "rf/Analysis/Products.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/Signature.h"
#include "rf/Kernels/Stage.h"

#include <queue>

namespace rf {
namespace {

/// A longer kernel gains little and compiles slowly.
constexpr size_t kMaxStages = 16;
/// How many units back a stage looks for a kernel that it does not read from.
constexpr size_t kSiblingWindow = 8;

class KernelGraph {
public:
  explicit KernelGraph(bool hasLoadTime) : hasLoadTime(hasLoadTime) {}

  void addHostOp(Operation *op) {
    Unit unit{{op}, {}, {}};
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands())
        addProducer(unit, operand);
    });
    // Of several faults in the input, the program's first is reported.
    if (lastHostOp)
      unit.needs.insert(*lastHostOp);
    lastHostOp = append(std::move(unit));
    if (isa<PauseOp>(op))
      firstOpen = units.size();
  }

  /// The stages of `products`, which give the scores of an attention, go with it.
  void addStage(const Stage &stage, ArrayRef<Operation *> products) {
    Unit alone{{}, Dims(dimsOf(stage.result())), {}, hasLoadTime};
    for (Operation *product : products) {
      addOp(alone, Stage(product));
      alone.parallel = intersect(alone.parallel, dimsOf(product->getResult(0)));
    }
    addOp(alone, stage);

    SmallVector<unsigned> candidates(alone.needs.getArrayRef());
    llvm::sort(candidates, std::greater());
    for (size_t back = 1; back <= std::min(units.size(), kSiblingWindow); ++back)
      if (const Unit &recent = units[units.size() - back];
          isProduct(stage.op) ? hasRowsOf(recent, stage.op) : hasLoopLike(recent, stage))
        candidates.push_back(units.size() - back);
    if (llvm::none_of(candidates, [&](unsigned kernel) { return join(kernel, stage, alone); }))
      append(std::move(alone));
  }

  /// Of the units that are ready, the one that began first in the program goes next.
  std::vector<Unit> takeSorted() {
    std::vector<SmallVector<unsigned>> users(units.size());
    std::vector<size_t> waiting;
    std::priority_queue<unsigned, std::vector<unsigned>, std::greater<>> ready;
    for (auto [index, unit] : llvm::enumerate(units)) {
      waiting.push_back(unit.needs.size());
      for (unsigned need : unit.needs)
        users[need].push_back(index);
      if (unit.needs.empty())
        ready.push(index);
    }
    std::vector<Unit> sorted;
    while (!ready.empty()) {
      unsigned next = ready.top();
      ready.pop();
      sorted.push_back(std::move(units[next]));
      for (unsigned user : users[next])
        if (--waiting[user] == 0)
          ready.push(user);
    }
    return sorted;
  }

private:
  unsigned append(Unit unit) {
    for (Operation *op : unit.ops)
      unitOf[op] = units.size();
    units.push_back(std::move(unit));
    isNeeded.push_back(false);
    markNeeded(units.back());
    return units.size() - 1;
  }

  void markNeeded(const Unit &by) {
    for (unsigned need : by.needs)
      isNeeded[need] = true;
  }

  void addProducer(Unit &unit, Value value) {
    if (auto found = unitOf.find(value.getDefiningOp()); found != unitOf.end())
      unit.needs.insert(found->second);
  }

  bool isKnownAtLoad(Value tensor, const Unit &reader) const {
    if (auto argument = dyn_cast<BlockArgument>(tensor))
      return isConstantWeight(argument);
    auto found = unitOf.find(tensor.getDefiningOp());
    return found == unitOf.end() ? llvm::is_contained(reader.ops, tensor.getDefiningOp())
                                 : units[found->second].isAtLoad;
  }

  void addOp(Unit &unit, const Stage &stage) {
    unit.ops.push_back(stage.op);
    unit.isAtLoad &= stage.dimValues.empty() && !isReadByHost(stage.result());
    for (const Read &read : stage.reads) {
      addProducer(unit, read.tensor);
      unit.isAtLoad &= isKnownAtLoad(read.tensor, unit);
    }
    for (Value dim : stage.dimValues)
      addProducer(unit, dim);
  }

  /// Whether `op` is a matmul that can share the tiles of those in `unit`.
  static bool hasRowsOf(const Unit &unit, Operation *op) {
    auto first = dyn_cast<MatmulOp>(unit.ops.front()), next = dyn_cast<MatmulOp>(op);
    return first && next && llvm::none_of(unit.ops, llvm::IsaPred<AttentionOp>) &&
           areSiblings(first, next);
  }

  static bool hasLoopLike(const Unit &unit, const Stage &stage) {
    return unit.isKernel() && !isProduct(unit.ops.front()) &&
           llvm::any_of(unit.ops, [&](Operation *op) {
             return dimsOf(op->getOperand(0)) == stage.space() &&
                    dimsOf(op->getResult(0)) == dimsOf(stage.result());
           });
  }

  /// Whether one of `others` waits for `kernel`, which therefore cannot wait for them.
  bool leadsTo(unsigned kernel, ArrayRef<unsigned> others) const {
    if (!isNeeded[kernel])
      return false;
    SetVector<unsigned> before;
    before.insert_range(llvm::make_filter_range(others, [&](unsigned u) { return u != kernel; }));
    for (size_t i = 0; i < before.size() && !before.contains(kernel); ++i)
      before.insert_range(units[before[i]].needs);
    return before.contains(kernel);
  }

  /// The parallel dims of `kernel` with `stage` in it, if it can be.
  static std::optional<Dims> fit(const Unit &kernel, const Stage &stage, DimsRef own) {
    bool readsKernel = false;
    for (const Read &read : stage.reads)
      if (llvm::is_contained(kernel.ops, read.tensor.getDefiningOp())) {
        // A task cannot read what another one stores.
        readsKernel = true;
        bool isInPlace = isProduct(kernel.ops.front()) || read.isMerged
                             ? read.gathered.empty()
                             : intersect(read.gathered, kernel.parallel).empty();
        if (!isInPlace)
          return std::nullopt;
      }
    auto fits = [](bool condition, DimsRef parallel) {
      return condition ? std::optional(Dims(parallel)) : std::nullopt;
    };
    if (isProduct(stage.op))
      return fits(!readsKernel && hasRowsOf(kernel, stage.op), kernel.parallel);
    if (isProduct(kernel.ops.front()))
      return fits(isa<KeepOp>(stage.op) && readsKernel &&
                      isSameSet(own, dimsOf(kernel.ops.back()->getResult(0))),
                  kernel.parallel);
    if (isa<KeepOp>(stage.op)) {
      auto covers = [&](Operation *op) { return isSubset(own, dimsOf(op->getOperand(0))); };
      return fits(isSubset(kernel.parallel, own) && llvm::any_of(kernel.ops, covers),
                  kernel.parallel);
    }
    bool hasReduction = llvm::any_of(kernel.ops, llvm::IsaPred<ReduceOp>);
    return fits(isSameSet(hasReduction ? own : stage.space(), kernel.parallel), own);
  }

  bool join(unsigned index, const Stage &stage, const Unit &alone) {
    Unit &kernel = units[index];
    if (index < firstOpen || !kernel.isKernel() || kernel.ops.size() >= kMaxStages ||
        kernel.isAtLoad != alone.isAtLoad)
      return false;
    // A weight is dropped as soon as its kernel has run, and equal kernels compile once.
    if (kernel.isAtLoad && !alone.needs.contains(index))
      return false;
    std::optional<Dims> parallel = fit(kernel, stage, alone.parallel);
    if (!parallel || leadsTo(index, alone.needs.getArrayRef()))
      return false;
    kernel.ops.push_back(stage.op);
    kernel.parallel = *parallel;
    kernel.needs.insert_range(alone.needs);
    kernel.needs.remove(index);
    markNeeded(kernel);
    unitOf[stage.op] = index;
    return true;
  }

  bool hasLoadTime;
  std::vector<Unit> units;
  std::vector<bool> isNeeded;
  DenseMap<Operation *, unsigned> unitOf;
  std::optional<unsigned> lastHostOp;
  /// The units up to a pause take no more stages. So they need no later unit, and are sorted first.
  size_t firstOpen = 0;
};
} // namespace

std::vector<Unit> groupIntoUnits(Block &block, bool hasLoadTime) {
  KernelGraph graph(hasLoadTime);
  DenseMap<Operation *, AttentionOp> readers = findScoreProducts(block);
  DenseMap<Operation *, SmallVector<Operation *>> products;
  for (Operation &op : block.without_terminator())
    if (AttentionOp attention = readers.lookup(&op))
      products[attention].push_back(&op);
    else if (isStored(&op))
      graph.addStage(Stage(&op), products.lookup(&op));
    else if (!isInlined(&op))
      graph.addHostOp(&op);
  return graph.takeSorted();
}

} // namespace rf
