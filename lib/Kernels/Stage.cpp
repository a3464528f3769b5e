#include "rf/Kernels/Stage.h"

#include "rf/IR/DTypes.h"

namespace rf {

unsigned costOf(Operation *op) {
  if (auto elementwise = dyn_cast<ElementwiseOp>(op))
    return getKindInfo(elementwise.getKind()).cost;
  return isa<GatherOp>(op) ? 2 : 0;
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
      return stage.reads.push_back({value, std::move(axes), gathered});
    }
    stage.cost += costOf(op);
    auto gather = dyn_cast<GatherOp>(op);
    for (Value operand : gather ? gather.getIndices() : op->getOperands())
      visit(operand);
    if (gather)
      visitSource(gather);
  }

private:
  AxisIndex indexOf(DimAttr dim) const {
    auto found = moved.find(dim);
    return found == moved.end() ? AxisIndex{{dim}} : found->second;
  }

  void visitSource(GatherOp op) {
    Walker inner(stage);
    inner.moved = moved;
    for (auto [dim, indices] : llvm::zip_equal(toDims(op.getAlong()), op.getIndices())) {
      AxisIndex axis{{}, false};
      if (indices.getDefiningOp<IotaOp>())
        axis.isDirect = indexOf(dimsOf(indices).front()).isDirect;
      for (DimAttr other : dimsOf(indices))
        axis.varies = unite(axis.varies, indexOf(other).varies);
      inner.moved[dim] = axis;
    }
    inner.visit(op.getSource());
  }

  Stage &stage;
  llvm::SmallDenseMap<DimAttr, AxisIndex> moved;
  DenseSet<Value> seen;
};
} // namespace

Stage::Stage(Operation *op) : op(op) { Walker(*this).visit(source()); }

} // namespace rf
