//===- KernelGraph.cpp - Groups stages into kernels -----------------------===//
//
// Each stage in turn joins a kernel that it reads from, else a recent one with a loop like its own,
// else it starts a new one. A kernel keeps the parallel dims of its first reduction.
//
//===----------------------------------------------------------------------===//
#include "KernelGraph.h"

#include <queue>

namespace rf {
namespace {

/// A longer kernel gains little and compiles slowly.
constexpr size_t kMaxStages = 16;
/// How many units back a stage looks for a kernel that it does not read from.
constexpr size_t kSiblingWindow = 8;

class KernelGraph {
public:
  void addHostOp(Operation *op) {
    Unit unit{{op}, {}, {}};
    for (Value operand : op->getOperands())
      addProducer(unit, operand);
    // Of several faults in the input, the program's first is reported.
    if (lastHostOp)
      unit.needs.insert(*lastHostOp);
    lastHostOp = append(std::move(unit));
  }

  void addStage(const Stage &stage) {
    Unit alone{{stage.op}, Dims(dimsOf(stage.result())), {}};
    for (const Read &read : stage.reads)
      addProducer(alone, read.tensor);
    for (Value dim : stage.dimValues)
      addProducer(alone, dim);

    SmallVector<unsigned> candidates(alone.needs.getArrayRef());
    llvm::sort(candidates, std::greater());
    for (size_t back = 1; back <= std::min(units.size(), kSiblingWindow); ++back)
      if (hasLoopLike(units[units.size() - back], stage))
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
    unitOf[unit.ops.front()] = units.size();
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

  static bool hasLoopLike(const Unit &unit, const Stage &stage) {
    return unit.isKernel() && llvm::any_of(unit.ops, [&](Operation *op) {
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

  bool join(unsigned index, const Stage &stage, const Unit &alone) {
    Unit &kernel = units[index];
    if (!kernel.isKernel() || kernel.ops.size() == kMaxStages)
      return false;
    // A task cannot read what another one stores.
    Dims parallel = alone.parallel;
    for (const Read &read : stage.reads)
      if (llvm::is_contained(kernel.ops, read.tensor.getDefiningOp()) &&
          !intersect(read.gathered, kernel.parallel).empty())
        return false;

    if (isa<KeepOp>(stage.op)) {
      auto covers = [&](Operation *op) { return isSubset(parallel, dimsOf(op->getOperand(0))); };
      if (!isSubset(kernel.parallel, parallel) || llvm::none_of(kernel.ops, covers))
        return false;
      parallel = kernel.parallel;
    } else if (llvm::any_of(kernel.ops, llvm::IsaPred<ReduceOp>)
                   ? !isSameSet(parallel, kernel.parallel)
                   : !isSameSet(stage.space(), kernel.parallel)) {
      return false;
    }
    if (leadsTo(index, alone.needs.getArrayRef()))
      return false;

    kernel.ops.push_back(stage.op);
    kernel.parallel = parallel;
    kernel.needs.insert_range(alone.needs);
    kernel.needs.remove(index);
    markNeeded(kernel);
    unitOf[stage.op] = index;
    return true;
  }

  std::vector<Unit> units;
  std::vector<bool> isNeeded;
  DenseMap<Operation *, unsigned> unitOf;
  std::optional<unsigned> lastHostOp;
};
} // namespace

std::vector<Unit> groupIntoUnits(Block &block) {
  KernelGraph graph;
  for (Operation &op : block.without_terminator())
    if (isStored(&op))
      graph.addStage(Stage(&op));
    else if (!isInlined(&op))
      graph.addHostOp(&op);
  return graph.takeSorted();
}

} // namespace rf
