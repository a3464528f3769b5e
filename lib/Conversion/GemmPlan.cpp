#include "GemmPlan.h"

#include "rf/Analysis/Views.h"
#include "rf/IR/DTypes.h"
#include "rf/IR/Precision.h"
#include "rf/Kernels/Stage.h"

namespace rf {

std::optional<GemmShape> GemmShape::of(KernelOp kernel) {
  auto products = kernel.getOps<MatmulOp>();
  if (products.empty() || !isFloat(elementTypeOf(*products.begin())) ||
      !kernel.getOps<AttentionOp>().empty())
    return std::nullopt;
  MatmulOp op = *products.begin();
  DimsRef left = dimsOf(op.getLhs()), right = dimsOf(op.getRhs()), result = dimsOf(op);
  GemmShape shape{intersect(intersect(result, left), right),
                  subtract(result, right),
                  subtract(result, left),
                  toDims(op.getOver()),
                  {}};
  Dims ragged = raggedIn(unite(left, right));
  if (ragged.empty())
    return shape;
  shape.ragged = ragged.front();
  DimsRef per = shape.ragged.getPer();
  shape.sumsFrames = isSubset(ragged, shape.depth);
  if (ragged.size() > 1 || per.size() > 1 || per[0].isRagged() ||
      !isSubset(unite(per, ragged), shape.sumsFrames ? shape.depth : shape.rows))
    return std::nullopt;
  return shape;
}

GemmPlan::GemmPlan(const GemmShape &shape, KernelOp kernel, const Storage &storage)
    : GemmShape(shape), storage(storage) {
  chooseOrders(*kernel.getOps<MatmulOp>().begin());
  for (auto op : kernel.getOps<MatmulOp>())
    calls.push_back(plan(op));
  for (auto keep : kernel.getOps<KeepOp>())
    if (llvm::none_of(calls, [&](const Call &call) { return call.keep == keep; }))
      epilogue.push_back(keep);
}

void GemmPlan::chooseOrders(MatmulOp op) {
  std::optional<StridedView> left = StridedView::of(op.getLhs(), storage),
                             right = StridedView::of(op.getRhs(), storage);
  if (left) {
    batch = left->sort(batch);
    rows = left->sort(rows);
    depth = left->sort(depth);
  }
  if (Dims &framed = sumsFrames ? depth : rows; ragged)
    framed = unite(unite(ragged.getPer(), ragged), framed);
  if (right)
    columns = right->sort(columns);
  // Windows keep their order, in which they are copied in whole vectors. Their filter is smaller.
  if (left && right && !sumsFrames && !find(op.getLhs(), rows, depth))
    depth = right->sort(depth);
}

std::optional<StoredMatrices> GemmPlan::find(Value tensor, DimsRef down, DimsRef across) const {
  std::optional<StridedView> view = StridedView::of(tensor, storage);
  if (!view)
    return std::nullopt;
  std::optional<Count> matrix = view->flatten(batch), row = view->flatten(down),
                       column = view->flatten(across);
  if (!matrix || !row || !column ||
      !((column->isOne() && row->covers(Count::of(across))) ||
        (row->isOne() && column->covers(Count::of(down)))))
    return std::nullopt;
  return StoredMatrices{view->memory, view->offset, {*matrix, *row, *column}};
}

std::optional<StoredMatrices> GemmPlan::findRows(Value tensor) const {
  std::optional<StoredMatrices> found = find(tensor, rows, columns);
  return found && found->strides.back().isOne() ? found : std::nullopt;
}

/// Makes `op`, the only reader of what `call` computes, a part of the call if it can be.
bool GemmPlan::absorb(Call &call, Operation *op) const {
  if (isa<TransposeOp>(op))
    return true;
  // The library may have no epilogue for batches, for a size of 1, or for operands of another type.
  auto elementwise = dyn_cast<ElementwiseOp>(op);
  if (!elementwise || call.appliesRelu || hasNarrowOperands(call.op) ||
      !withoutUnitDims(batch).empty() || !areStatic(unite(depth, columns)))
    return false;
  if (elementwise.getKind() == ElementwiseKind::Relu)
    return call.appliesRelu = true;
  if (elementwise.getKind() != ElementwiseKind::Add)
    return false;

  Value term = op->getOperand(op->getOperand(0) == call.value ? 1 : 0);
  auto isInKernel = [&](const Read &read) {
    return Value(read.tensor).getDefiningOp<KeepOp>() != nullptr;
  };
  if (llvm::any_of(Stage(op).reads, isInKernel))
    return false;
  if (!isSubset(withoutUnitDims(dimsOf(term)), columns))
    return !call.residual && (call.residual = findRows(term));
  std::optional<StridedView> view = StridedView::of(term, storage);
  if (call.bias || !view || !view->flatten(columns).value_or(Count()).isOne())
    return false;
  call.bias = {view->memory, view->offset, {Count(), Count(), Count::of({})}};
  return true;
}

/// If a kernel has to run after the call anyway, it takes the whole epilogue at no cost.
GemmPlan::Call GemmPlan::plan(MatmulOp op) const {
  Call plain;
  plain.value = plain.op = op;
  plain.lhs = find(op.getLhs(), rows, depth);
  plain.rhs = find(op.getRhs(), depth, columns);
  for (Call call = plain;;) {
    for (Operation *user : call.value.getUsers())
      if (auto keep = dyn_cast<KeepOp>(user); keep && findRows(keep)) {
        call.result = findRows(keep);
        call.keep = keep;
        return call;
      }
    if (!call.value.hasOneUse() || !absorb(call, *call.value.user_begin()))
      return plain;
    call.value = call.value.user_begin()->getResult(0);
  }
}

} // namespace rf
