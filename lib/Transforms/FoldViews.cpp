//===- FoldViews.cpp ------------------------------------------------------===//
//
// 1. A matmul over a merged dim becomes one over the dims that were merged.
// 2. A small pooling becomes elementwise ops on views.
// 3. Views along static dims move toward the start of the program, one op at a time, until they
//    undo a merge or reach the weights or windows of a matmul.
//
//===----------------------------------------------------------------------===//
#include "StaticView.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/DTypes.h"
#include "rf/IR/ProgramPass.h"
#include "rf/Transforms/Passes.h"

namespace rf {
#define GEN_PASS_DEF_FOLDVIEWS
#include "rf/TransformsPasses.h.inc"

namespace {

/// How many ops may lie between a merge and its matmul, and how many views may follow each other.
constexpr unsigned kMostSteps = 8, kMostRounds = 8;
/// A narrower part of a matmul would leave lanes idle.
constexpr int64_t kNarrowestPart = 16;
constexpr int64_t kLargestPool = 4;

/// The dims that a merge has made the dim `merged` of, if a view could move up to it.
Dims findParts(Value tensor, DimAttr merged, unsigned steps = 0) {
  if (steps == kMostSteps || !llvm::is_contained(dimsOf(tensor), merged))
    return {};
  Renamed source(tensor);
  merged = source.toSource(merged);
  Operation *op = source.tensor.getDefiningOp();
  auto gather = dyn_cast_or_null<GatherOp>(op);
  if (gather && matchMerge(gather) == merged)
    return toDims(gather.getAlong());
  if (!isa_and_nonnull<ElementwiseOp, GatherOp>(op) || !op->hasOneUse())
    return {};
  for (Value operand : op->getOperands().take_front(gather ? 1 : op->getNumOperands()))
    if (Dims parts = findParts(operand, merged, steps + 1); !parts.empty())
      return parts;
  return {};
}

Dims spaceOf(Operation *op) {
  return unite(uniteDims(op->getOperands()), uniteDims(op->getResults()));
}

/// Whether the lengths of some dim of `op` depend on one of `dims`.
bool hasParentIn(Operation *op, DimsRef dims) {
  return llvm::any_of(spaceOf(op), [&](DimAttr dim) {
    return !intersect(withAncestors(dim.getPer()), dims).empty();
  });
}

class ViewFolder {
public:
  ViewFolder(func::FuncOp function, bool intoWeights)
      : function(function), b(function), intoWeights(intoWeights) {}

  void run() {
    for (auto gather : opsOf<GatherOp>(function))
      dropIdleAxes(gather);
    eraseDeadOps(function);
    for (auto gather : opsOf<GatherOp>(function))
      if (StaticView::match(gather))
        gather.setBounds(GatherBounds::InBounds);
    for (auto matmul : opsOf<MatmulOp>(function))
      for (DimAttr dim : toDims(matmul.getOver()))
        unmerge(matmul, dim);
    constants = findConstants(function);
    for (auto reduce : opsOf<ReduceOp>(function))
      unroll(reduce);
    eraseDeadOps(function);
    for (unsigned round = 0; round < kMostRounds; ++round) {
      constants = findConstants(function);
      bool hasChanged = false;
      for (SmallVector<Operation *> ops = opsOf(function); Operation *op : llvm::reverse(ops))
        hasChanged |= op->getNumResults() == 1 && moveViewsAbove(op);
      eraseDeadOps(function);
      if (!hasChanged)
        return;
    }
  }

private:
  /// Leaves out the axes along which a gather stays in place, as a window of size 1 does.
  void dropIdleAxes(GatherOp op) {
    Dims along = toDims(op.getAlong()), moved;
    SmallVector<Value> indices;
    for (auto [dim, tensor] : llvm::zip_equal(along, op.getIndices()))
      if (LinearIndex index(tensor);
          index.constant != 0 || !index.others.empty() || index.stepAlong(dim) != 1 ||
          withoutUnitDims(dimsOf(tensor)) != Dims{dim} ||
          !intersect(withAncestors(dim.getPer()), along).empty() ||
          !isSameSet(intersect(withAncestors(dim), dimsOf(op)),
                     intersect(withAncestors(dim), dimsOf(op.getSource()))) ||
          boundsAnother(dim, dimsOf(op.getSource()))) {
        moved.push_back(dim);
        indices.push_back(tensor);
      }
    b.moveTo(op);
    if (moved.size() < along.size())
      b.replace(op, b.gather(op.getSource(), indices, moved, op.getBounds()));
  }

  /// A dim of the same size, for where `dim` itself is taken.
  DimAttr twinOf(DimAttr dim, DimsRef taken) {
    while (llvm::is_contained(taken, dim)) {
      DimAttr &twin = twins[dim];
      dim = twin = twin ? twin : b.fresh.createStatic(dim.getName(), staticVolume(dim));
    }
    return dim;
  }

  /// Has `op` sum over `parts` in place of `dim`.
  void splitDepth(MatmulOp op, DimAttr dim, DimsRef parts) {
    b.moveTo(op);
    for (OpOperand &operand : op->getOpOperands())
      operand.set(StaticView::split(dim, parts).apply(b, operand.get()));
    Dims over = toDims(op.getOver());
    over.insert(over.erase(llvm::find(over, dim)), parts.begin(), parts.end());
    op.setOverAttr(b.dimsAttr(over));
  }

  void unmerge(MatmulOp op, DimAttr merged) {
    Dims parts = findParts(op.getLhs(), merged), taken = withAncestors(spaceOf(op));
    parts = parts.empty() ? findParts(op.getRhs(), merged) : parts;
    if (parts.empty() || !areStatic(parts) || merged.getSize() != staticVolume(parts) ||
        hasParentIn(op, merged) || taken.size() + parts.size() > kMaxRank)
      return;
    for (DimAttr &part : parts)
      taken.push_back(part = twinOf(part, taken));
    splitDepth(op, merged, parts);
  }

  void unroll(ReduceOp op) {
    Value source = skipTransposes(op.getSource());
    if (auto expand = source.getDefiningOp<ExpandDimsOp>();
        expand && withoutUnitDims(toDims(expand.getBy())).empty())
      source = expand.getSource();
    auto windows = source.getDefiningOp<GatherOp>();
    std::optional<StaticView> view = windows ? StaticView::match(windows) : std::nullopt;
    Dims over = intersect(toDims(op.getOver()), dimsOf(source));
    bool isMax = op.getMode() == ReduceMode::Max;
    if (!view || !isSubset(over, view->added()) || staticVolume(over) > kLargestPool ||
        (!isMax && op.getMode() != ReduceMode::Sum) || !isFloat(elementTypeOf(op)) ||
        op.getUnmasked())
      return;
    b.moveTo(op);
    Value result;
    for (int64_t position : llvm::seq(staticVolume(over))) {
      Value term = StaticView::point(over, position).after(*view).apply(b, windows.getSource());
      result =
          result ? b.apply(isMax ? ElementwiseKind::Maximum : ElementwiseKind::Add, {result, term})
                 : term;
    }
    b.replace(op, result);
  }

  /// The operand of a matmul that can take a view along `dims` at no cost: weights, or the windows
  /// of a convolution. Null if there is none.
  Value findTaker(Operation *op, DimsRef dims) const {
    for (unsigned side : {0, 1}) {
      Value own = op->getOperand(side), other = op->getOperand(1 - side);
      bool isWindows = constants.contains(other) && !areStatic(dimsOf(own)) &&
                       Renamed(own).tensor.getDefiningOp<GatherOp>();
      if (intoWeights && intersect(dims, dimsOf(other)).empty() &&
          (constants.contains(own) || isWindows))
        return own;
    }
    return {};
  }

  bool canPass(GatherOp gather, const StaticView &view, Operation *op) const {
    Dims both = unite(view.along(), view.added());
    if (hasParentIn(op, both) || unite(spaceOf(op), both).size() >= kMaxRank)
      return false;
    if (auto inner = dyn_cast<GatherOp>(op))
      return intersect(both, unite(toDims(inner.getAlong()), uniteDims(inner.getIndices())))
          .empty();
    // An operand that loses all its dims would no longer widen the others.
    if (!isa<MatmulOp>(op))
      return isa<ElementwiseOp, TransposeOp>(op) &&
             (!view.hasPoint() ||
              llvm::all_equal(llvm::map_range(op->getOperands(), elementTypeOf)));
    Value taker = findTaker(op, view.along());
    Dims others = subtract(dimsOf(op->getResult(0)), taker ? dimsOf(taker) : DimsRef());
    return taker && (!constants.contains(taker) ||
                     staticVolume(subtract(dimsOf(gather), others)) >= kNarrowestPart);
  }

  /// Whether views along `dims` are of any use above `tensor`.
  bool leadsToTarget(Value tensor, DimsRef dims, unsigned steps = 0) const {
    Operation *op = tensor.getDefiningOp();
    if (isa_and_nonnull<MatmulOp>(op))
      return findTaker(op, dims) != nullptr;
    if (auto gather = dyn_cast_or_null<GatherOp>(op); gather && matchMerge(gather))
      return true;
    return steps < kMostSteps && isa_and_nonnull<ElementwiseOp, TransposeOp, GatherOp>(op) &&
           llvm::any_of(
               op->getOperands(),
               [&](Value operand) {
                 return operand.hasOneUse() && leadsToTarget(operand, dims, steps + 1);
               });
  }

  void replace(GatherOp gather, const StaticView &view, Value source) {
    b.moveTo(gather);
    b.replace(gather, view.apply(b, source));
    gather.erase();
  }

  bool moveViewsAbove(Operation *op) {
    Value tensor = op->getResult(0);
    if (tensor.use_empty() || !isTensor(tensor))
      return false;
    auto inner = dyn_cast<GatherOp>(op);
    DimAttr merged = inner ? matchMerge(inner) : DimAttr();
    SmallVector<std::pair<GatherOp, StaticView>, 0> views;
    bool hasChanged = false, hasOthers = false;
    for (OpOperand *use : llvm::to_vector(llvm::make_pointer_range(tensor.getUses()))) {
      auto gather = use->getOperandNumber() == 0 ? dyn_cast<GatherOp>(use->getOwner()) : GatherOp();
      std::optional<StaticView> view = gather ? StaticView::match(gather) : std::nullopt, unmerged;
      if (view && merged && !hasParentIn(op, unite(view->added(), toDims(inner.getAlong()))))
        unmerged = view->afterMerge(merged, toDims(inner.getAlong()));
      if (unmerged)
        replace(gather, *unmerged, inner.getSource());
      else if (view)
        views.emplace_back(gather, *view);
      hasChanged |= unmerged.has_value();
      // An op that followed its views into a loop would run in each iteration.
      hasOthers |= !view || (!unmerged && !inner && gather->getBlock() != op->getBlock());
    }
    if (hasOthers || views.empty())
      return hasChanged;
    if (std::optional<StaticView> first = inner ? StaticView::match(inner) : std::nullopt) {
      for (auto &[gather, view] : views)
        replace(gather, view.after(*first), inner.getSource());
      op->erase();
      return true;
    }
    // The views together must not compute more than the op did.
    double volume = 0;
    for (auto &[gather, view] : views)
      volume +=
          canPass(gather, view, op) ? static_cast<double>(staticVolume(dimsOf(gather))) : HUGE_VAL;
    if (volume > static_cast<double>(staticVolume(dimsOf(tensor))) ||
        !leadsToTarget(tensor, views.front().second.along()))
      return hasChanged;
    if (auto matmul = dyn_cast<MatmulOp>(op)) {
      Dims added;
      for (auto &[gather, view] : views)
        added = unite(added, view.added());
      for (DimAttr dim : intersect(toDims(matmul.getOver()), added))
        splitDepth(matmul, dim, twinOf(dim, unite(spaceOf(op), added)));
    }
    for (auto &[gather, view] : views)
      moveAbove(gather, view, op);
    op->erase();
    return true;
  }

  void moveAbove(GatherOp gather, const StaticView &view, Operation *op) {
    b.moveTo(gather);
    IRMapping viewed;
    for (Value operand : op->getOperands())
      viewed.map(operand, view.apply(b, operand));
    Value result = b.clone(*op, viewed)->getResult(0);
    result.setType(gather.getType());
    gather.replaceAllUsesWith(result);
    gather.erase();
  }

  func::FuncOp function;
  TensorBuilder b;
  bool intoWeights;
  DenseSet<Value> constants;
  DenseMap<DimAttr, DimAttr> twins;
};

struct FoldViews final : ProgramPass<impl::FoldViewsBase<FoldViews>> {
  using ProgramPass::ProgramPass;

  void runOnProgram(func::FuncOp function) override { ViewFolder(function, intoWeights).run(); }
};

} // namespace
} // namespace rf
