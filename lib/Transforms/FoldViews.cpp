//===- FoldViews.cpp ------------------------------------------------------===//
//
// 1. A matmul over a merged dim becomes one over the dims that were merged.
// 2. Views along static dims move toward the start of the program, one op at a time, until they
//    undo a merge or reach the weights of a matmul.
//
//===----------------------------------------------------------------------===//
#include "TensorBuilder.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/ProgramPass.h"
#include "rf/Transforms/Passes.h"

namespace rf {
#define GEN_PASS_DEF_FOLDVIEWS
#include "rf/TransformsPasses.h.inc"

namespace {

/// How many ops may lie between a merge and its matmul, and how many views may follow each other.
constexpr unsigned kMostSteps = 8, kMostRounds = 6;
/// A narrower part of a matmul would leave lanes idle.
constexpr int64_t kFewestColumns = 16;

/// Whether a use is that of a gather's source, and the gather neither tests nor depends on data.
bool isStaticView(OpOperand &use) {
  auto op = dyn_cast<GatherOp>(use.getOwner());
  if (!op || use.getOperandNumber() != 0 || op.getBounds() != GatherBounds::InBounds)
    return false;
  Dims along = toDims(op.getAlong()), added = uniteDims(op.getIndices());
  return areStatic(along) && areStatic(added) &&
         intersect(added, subtract(dimsOf(op.getSource()), along)).empty() &&
         llvm::all_of(op.getIndices(), [](Value indices) {
           return !dimsOf(indices).empty() && LinearIndex(indices).others.empty();
         });
}

/// The merge that gives `tensor` its dim `merged`, if a view could move up to it.
GatherOp findMerge(Value tensor, DimAttr merged, unsigned steps = 0) {
  Operation *op = tensor.getDefiningOp();
  if (!op || steps == kMostSteps || !llvm::is_contained(dimsOf(tensor), merged))
    return {};
  auto gather = dyn_cast<GatherOp>(op);
  if (gather && matchMerge(gather) == merged)
    return gather;
  if (!tensor.hasOneUse() || !isa<ElementwiseOp, TransposeOp, GatherOp>(op))
    return {};
  for (Value operand : op->getOperands().take_front(gather ? 1 : op->getNumOperands()))
    if (GatherOp merge = findMerge(operand, merged, steps + 1))
      return merge;
  return {};
}

class ViewFolder {
public:
  ViewFolder(func::FuncOp function, bool intoWeights)
      : function(function), b(function), intoWeights(intoWeights) {}

  void run() {
    for (auto matmul : function.getOps<MatmulOp>())
      for (DimAttr dim : toDims(matmul.getOver()))
        unmerge(matmul, dim);
    for (unsigned round = 0; round < kMostRounds; ++round) {
      constants = findConstants(function);
      bool hasChanged = false;
      for (Operation *op :
           llvm::to_vector(llvm::make_pointer_range(llvm::reverse(function.front()))))
        hasChanged |= op->getNumResults() == 1 && moveViewsAbove(op);
      eraseDeadOps(function);
      if (!hasChanged)
        return;
    }
  }

private:
  void unmerge(MatmulOp op, DimAttr merged) {
    GatherOp merge = findMerge(op.getLhs(), merged);
    if (merge = merge ? merge : findMerge(op.getRhs(), merged); !merge)
      return;
    Dims parts = toDims(merge.getAlong()), space = uniteDims(op.getOperands());
    if (!areStatic(parts) || merged.getSize() != staticVolume(parts) ||
        !intersect(parts, withAncestors(space)).empty() || isParent(merged, op) ||
        space.size() + parts.size() > kMaxRank)
      return;
    b.moveTo(op);
    Value index = b.iota(parts.front(), b.getI64Type());
    for (DimAttr dim : llvm::drop_begin(parts))
      index = b.add(b.mul(index, b.extent(dim)), b.iota(dim, b.getI64Type()));
    for (OpOperand &operand : op->getOpOperands())
      operand.set(b.gather(operand.get(), index, merged, GatherBounds::InBounds));
    Dims over = toDims(op.getOver());
    over.insert(over.erase(llvm::find(over, merged)), parts.begin(), parts.end());
    op.setOverAttr(b.dimsAttr(over));
  }

  static bool isParent(DimAttr dim, Operation *op) {
    return llvm::any_of(
        unite(uniteDims(op->getOperands()), uniteDims(op->getResults())),
        [&](DimAttr other) { return llvm::is_contained(withAncestors(other.getPer()), dim); });
  }

  static bool undoes(GatherOp view, GatherOp merge) {
    Dims parts = toDims(merge.getAlong());
    LinearIndex index(view.getIndices().front());
    return toDims(view.getAlong()) == Dims{matchMerge(merge)} && index.constant == 0 &&
           isSameSet(dimsOf(view), dimsOf(merge.getSource())) &&
           llvm::all_of(llvm::enumerate(parts), [&](auto part) {
             return index.stepAlong(part.value()) ==
                    staticVolume(DimsRef(parts).drop_front(part.index() + 1));
           });
  }

  bool canPass(GatherOp view, Operation *op) const {
    Dims along = toDims(view.getAlong()), added = uniteDims(view.getIndices());
    Dims both = unite(along, added);
    if (llvm::any_of(both, [&](DimAttr dim) { return isParent(dim, op); }) ||
        unite(uniteDims(op->getOperands()), added).size() > kMaxRank)
      return false;
    if (auto gather = dyn_cast<GatherOp>(op))
      return intersect(both, unite(toDims(gather.getAlong()), uniteDims(gather.getIndices())))
          .empty();
    if (!isa<MatmulOp>(op))
      return isa<ElementwiseOp, TransposeOp>(op);
    return llvm::any_of(llvm::seq(2U), [&](unsigned side) {
      DimsRef other = dimsOf(op->getOperand(1 - side));
      return constants.contains(op->getOperand(side)) && intersect(both, other).empty() &&
             staticVolume(subtract(dimsOf(view), other)) >= kFewestColumns;
    });
  }

  /// Whether views are of any use above `tensor`.
  bool leadsToTarget(Value tensor, unsigned steps = 0) const {
    Operation *op = tensor.getDefiningOp();
    auto gather = dyn_cast_or_null<GatherOp>(op);
    if (isa_and_nonnull<MatmulOp>(op) || (gather && matchMerge(gather)))
      return intoWeights || gather;
    return steps < kMostSteps && isa_and_nonnull<ElementwiseOp, TransposeOp, GatherOp>(op) &&
           llvm::any_of(
               op->getOperands(),
               [&](Value operand) {
                 return operand.hasOneUse() && leadsToTarget(operand, steps + 1);
               });
  }

  bool moveViewsAbove(Operation *op) {
    Value tensor = op->getResult(0);
    if (tensor.use_empty() || !isTensor(tensor))
      return false;
    SmallVector<GatherOp> views;
    bool hasChanged = false;
    auto merge = dyn_cast<GatherOp>(op);
    for (OpOperand &use : llvm::make_early_inc_range(tensor.getUses())) {
      auto view = isStaticView(use) ? cast<GatherOp>(use.getOwner()) : GatherOp();
      if (view && merge && matchMerge(merge) && undoes(view, merge)) {
        b.moveTo(view);
        b.replace(view, merge.getSource());
        view.erase();
        hasChanged = true;
      } else {
        views.push_back(view);
      }
    }
    // The views together must not compute more than the op did.
    double volume = 0;
    for (GatherOp view : views) {
      if (!view || !canPass(view, op))
        return hasChanged;
      volume += static_cast<double>(staticVolume(dimsOf(view)));
    }
    if (views.empty() || volume > static_cast<double>(staticVolume(dimsOf(tensor))) ||
        !leadsToTarget(tensor))
      return hasChanged;
    for (GatherOp view : views)
      moveAbove(view, op);
    op->erase();
    return true;
  }

  void moveAbove(GatherOp view, Operation *op) {
    b.moveTo(view);
    IRMapping viewed;
    for (Value operand : op->getOperands()) {
      Dims along;
      SmallVector<Value> indices;
      for (auto [dim, index] : llvm::zip_equal(toDims(view.getAlong()), view.getIndices()))
        if (llvm::is_contained(dimsOf(operand), dim)) {
          along.push_back(dim);
          indices.push_back(index);
        }
      viewed.map(operand, b.gather(operand, indices, along, GatherBounds::InBounds));
    }
    Value result = b.clone(*op, viewed)->getResult(0);
    result.setType(view.getType());
    view.replaceAllUsesWith(result);
    view.erase();
  }

  func::FuncOp function;
  TensorBuilder b;
  bool intoWeights;
  DenseSet<Value> constants;
};

struct FoldViews final : ProgramPass<impl::FoldViewsBase<FoldViews>> {
  using ProgramPass::ProgramPass;

  void runOnProgram(func::FuncOp function) override { ViewFolder(function, intoWeights).run(); }
};

} // namespace
} // namespace rf
