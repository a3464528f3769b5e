#include "rf/Kernels/Stage.h"

#include "rf/Analysis/Views.h"
#include "rf/IR/DTypes.h"
#include "rf/IR/Precision.h"
#include "rf/IR/Signature.h"

namespace rf {

bool isCore(Operation &op) {
  using enum ReduceMode;
  if (auto reduce = dyn_cast<ReduceOp>(op)) {
    Type type = elementTypeOf(reduce.getSource());
    return llvm::is_contained({Sum, Max, MaxNum, Min}, reduce.getMode()) && !reduce.getUnmasked() &&
           type == elementTypeOf(reduce) && type.getIntOrFloatBitWidth() >= 32;
  }
  if (auto combine = dyn_cast<CombineOp>(op); combine && isInt(elementTypeOf(combine)))
    return combine.getUnchecked() ||
           !llvm::is_contained({ElementwiseKind::FloorDiv, ElementwiseKind::Mod},
                               combine.getKind());
  if (auto gather = dyn_cast<GatherOp>(op))
    return !llvm::is_contained({GatherBounds::Checked, GatherBounds::Unmasked}, gather.getBounds());
  if (isProduct(&op))
    return hasNarrowOperands(&op) || elementTypeOf(op.getResult(0)).getIntOrFloatBitWidth() >=
                                         (isFloat(elementTypeOf(op.getResult(0))) ? 32 : 64);
  return isInlined(&op) || isa<KeepOp, StaticDimOp, BindDimOp, BucketizeOp, CumsumOp, SortOp,
                               SearchSortedOp, AssertOp, PauseOp, WhileOp, AppendOp, YieldOp>(op);
}

LogicalResult verifyPause(func::FuncOp function) {
  for (PauseOp pause : function.getOps<PauseOp>())
    if (!handsOverResults(pause))
      return pause.emitOpError("needs the first results of its function as operands, in order");
  return success();
}

unsigned costOf(Operation *op) {
  if (auto elementwise = dyn_cast<ElementwiseOp>(op))
    return getKindInfo(elementwise.getKind()).cost;
  return isa<GatherOp>(op) ? 2 : 0;
}

bool isReadByHost(Value tensor) {
  return llvm::any_of(tensor.getUsers(),
                      [](Operation *user) { return !isInlined(user) && !isStored(user); });
}

bool isReadInCalls(Value tensor) {
  return llvm::any_of(tensor.getUsers(), [](Operation *user) {
    auto kernel = dyn_cast<KernelOp>(user->getParentOp());
    return !kernel || !kernel.getAtLoad();
  });
}

Dims Read::varyingDims() const {
  Dims dims;
  for (const AxisIndex &axis : axes)
    dims = unite(dims, axis.varies);
  return dims;
}

Dims Read::contiguousDims() const {
  std::optional<Dims> found;
  for (auto [dim, axis] : llvm::reverse(llvm::zip_equal(dimsOf(tensor), axes)))
    if (found)
      found = subtract(*found, axis.varies);
    else if (dim.getSize() != 1)
      found = withoutUnitDims(subtract(axis.unit, axis.indirect));
  return found.value_or(Dims());
}

namespace {
/// Visits the ops that are evaluated at one position. The source of a gather has another.
class Walker {
public:
  explicit Walker(Stage &stage) : stage(stage) {}

  void visit(Value value) {
    if (!seen.insert(value).second)
      return;
    Operation *op = value.getDefiningOp();
    if (!isTensor(value))
      return stage.dimValues.push_back(value);
    if (!isInlined(op)) {
      auto axes = llvm::map_to_vector<4>(dimsOf(value), [&](DimAttr dim) { return indexOf(dim); });
      Dims gathered = llvm::filter_to_vector<6>(dimsOf(value),
                                                [&](DimAttr dim) { return moved.contains(dim); });
      return stage.reads.push_back({value, std::move(axes), gathered, isMerged});
    }
    stage.cost += costOf(op);
    auto gather = dyn_cast<GatherOp>(op);
    unsigned before = stage.cost;
    for (Value operand : gather ? gather.getIndices() : op->getOperands())
      visit(operand);
    if (gather && matchMerge(gather))
      stage.cost = before;
    if (gather)
      visitSource(gather);
  }

private:
  AxisIndex indexOf(DimAttr dim) const {
    auto found = moved.find(dim);
    return found == moved.end() ? AxisIndex::along(dim) : found->second;
  }

  AxisIndex follow(Value indices) const {
    LinearIndex index(indices);
    auto steps = index.steps.takeVector();
    llvm::stable_sort(steps, [](auto a, auto b) {
      return llvm::AbsoluteValue(a.second) > llvm::AbsoluteValue(b.second);
    });
    AxisIndex axis;
    for (DimAttr dim : index.indirectDims())
      axis.indirect = axis.varies = unite(axis.varies, indexOf(dim).varies);
    for (auto [dim, step] : steps) {
      AxisIndex term = indexOf(dim);
      axis.varies = unite(axis.varies, term.varies);
      axis.indirect = unite(axis.indirect, term.indirect);
      axis.unit = step == 1 || step == -1 ? unite(axis.unit, term.unit) : axis.unit;
    }
    return axis;
  }

  void visitSource(GatherOp op) {
    Walker inner(stage);
    inner.moved = moved;
    Dims along = toDims(op.getAlong());
    DimAttr merged = matchFlatMerge(op);
    for (auto [dim, indices] : llvm::zip_equal(along, op.getIndices()))
      inner.moved[dim] = merged ? AxisIndex() : follow(indices);
    inner.isMerged = merged != nullptr;
    if (merged)
      inner.moved[withoutUnitDims(along).back()] = indexOf(merged);
    inner.visit(op.getSource());
  }

  Stage &stage;
  llvm::SmallDenseMap<DimAttr, AxisIndex> moved;
  DenseSet<Value> seen;
  bool isMerged = false;
};
} // namespace

Stage::Stage(Operation *op) : op(op) {
  for (Value operand : op->getOperands())
    Walker(*this).visit(operand);
}

} // namespace rf
