#include "BoundsProver.h"
#include "CarriedPadding.h"
#include "Densifier.h"
#include "Masks.h"
#include "rf/IR/ProgramPass.h"
#include "rf/Transforms/Passes.h"
#include "rf/Transforms/ViewBuilder.h"

namespace rf {
#define GEN_PASS_DEF_RESOLVEPADDING
#include "rf/TransformsPasses.h.inc"

namespace {

/// Whether the padding that a reduction reads is known to hold its neutral element.
bool readsNeutralPadding(Operation *op, DimsRef dense) {
  auto reduce = dyn_cast<ReduceOp>(op);
  return reduce &&
         isMaskedWith(reduce.getSource(), dense,
                      getNeutralElement(reduce.getMode(), elementTypeOf(reduce.getSource())));
}

void remarkOn(Operation *op, DimsRef read) {
  emitRemark(op->getLoc()) << "this reads the padding of " << describe(read)
                           << ", so that padding is computed";
}

/// The dims whose padding an unmasked op fills with data, where a masked one would leave 0.
Dims filledDims(Operation *op) {
  auto scatter = dyn_cast<ScatterOp>(op);
  if (!scatter || scatter.getMode() == ReduceMode::Sum)
    return {};
  return llvm::filter_to_vector<6>(toDims(scatter.getInto()), [&](DimAttr dim) {
    return isBoundedByLengths(dim, dimsOf(scatter));
  });
}

template <typename Op>
void resolve(Op op, DimsRef space, Densifier &densifier) {
  if (!op.getUnmasked())
    return;
  op.setUnmasked(false);
  Dims read = maskedDims(space, toDims(op.getOver()));
  if (readsNeutralPadding(op, read))
    return;
  if (!read.empty())
    remarkOn(op, read);
  if (Dims dense = unite(read, filledDims(op)); !dense.empty())
    densifier.runOnPadding(op, dense);
}

/// Whether an index of a gather decides which lengths apply, which is beyond the prover.
bool choosesLengths(GatherOp op) {
  return llvm::any_of(toDims(op.getAlong()),
                      [&](DimAttr dim) { return boundsAnother(dim, dimsOf(op.getSource())); });
}

/// Whether `tensor` is only used by ops that run over all of `dims`, which it lacks in part.
bool isOnlyUsedOver(Value tensor, DimsRef dims, DimAttr axis, unsigned depth = 0) {
  return depth < 8 &&
         llvm::all_of(
             tensor.getUsers(),
             [&](Operation *user) {
               auto gather = dyn_cast<GatherOp>(user);
               bool isPointwise = isa<ElementwiseOp, TransposeOp, ExpandDimsOp, MatmulOp, WatchOp,
                                      StopGradientOp, ScaledGradientOp>(user) ||
                                  (gather && intersect(toDims(gather.getAlong()), dims).empty());
               if (!isPointwise && !isa<AttentionOp>(user))
                 return false;
               Value result = user->getResult(0);
               return isSubset(dims, unite(uniteDims(user->getOperands()), dimsOf(result))) ||
                      (isPointwise && llvm::is_contained(dimsOf(result), axis) &&
                       isOnlyUsedOver(result, dims, axis, depth + 1));
             });
}

/// Whether no position of a gather that counts lies in the padding of its source.
bool skipsPadding(GatherOp op, const TensorBuilder &b) {
  // Causal keys have no query axis, but each query only looks at those before it.
  Dims space(dimsOf(op)), used = uniteDims(op.getIndices());
  for (DimAttr dim : used)
    if (Dims all = withAncestors(dim); !isSubset(all, space) && isOnlyUsedOver(op, all, dim))
      space = unite(space, all);
  BoundsProver prover(b, space, used);
  DimsRef source = dimsOf(op.getSource());
  return !choosesLengths(op) &&
         llvm::all_of(llvm::zip_equal(op.getIndices(), toDims(op.getAlong())), [&](auto axis) {
           auto [index, dim] = axis;
           return !isBoundedByLengths(dim, source) || prover.isBelowEnd(index, dim, source);
         });
}

bool readsPadding(GatherOp op, const TensorBuilder &b) {
  return op.getBounds() == GatherBounds::Unmasked &&
         !maskedDims(dimsOf(op.getSource()), toDims(op.getAlong())).empty() && !skipsPadding(op, b);
}

/// A gather that skips the padding stays `unmasked` for now, as its own padding may yet be needed.
void resolve(GatherOp op, const TensorBuilder &b, Densifier &densifier) {
  if (!readsPadding(op, b))
    return;
  Dims read = maskedDims(dimsOf(op.getSource()), toDims(op.getAlong()));
  op.setBounds(GatherBounds::Unchecked);
  remarkOn(op, read);
  densifier.runOnPadding(op, read);
}

void tightenBounds(GatherOp op, const TensorBuilder &b) {
  if (op.getBounds() == GatherBounds::Unmasked)
    op.setBounds(GatherBounds::Unchecked);
  if (op.getBounds() != GatherBounds::Unchecked || choosesLengths(op))
    return;
  BoundsProver prover(b, dimsOf(op), uniteDims(op.getIndices()));
  for (auto [index, dim] : llvm::zip_equal(op.getIndices(), toDims(op.getAlong())))
    if (!prover.isNonNegative(index) || !prover.isBelowEnd(index, dim, dimsOf(op.getSource())))
      return;
  op.setBounds(GatherBounds::InBounds);
}

bool alwaysHolds(CompareOp op, const TensorBuilder &b) {
  bool orEqual = op.getKind() == ElementwiseKind::LessEqual;
  if (op.getKind() != ElementwiseKind::Less && !orEqual)
    return false;
  if (!isInt(elementTypeOf(op.getLhs())) || !isInt(elementTypeOf(op.getRhs())))
    return false;
  return matchMask(op) ||
         BoundsProver(b, dimsOf(op), dimsOf(op))
             .isLess(op.getLhs(), op.getRhs(), getElementwiseTypes(op).operands, orEqual);
}

bool isTrue(Value tensor) {
  auto value = dyn_cast_or_null<BoolAttr>(getSplat(tensor));
  return value && value.getValue();
}

/// What an op simplifies to now that every position is valid, or null.
Value foldMask(Operation *op, TensorBuilder &b) {
  if (auto compare = dyn_cast<CompareOp>(op); compare && alwaysHolds(compare, b))
    return b.constant(b.getBoolAttr(true));
  if (auto where = dyn_cast<WhereOp>(op); where && isTrue(where.getCondition()))
    return where.getOnTrue();
  if (auto both = dyn_cast<CombineOp>(op); both && both.getKind() == ElementwiseKind::LogicalAnd)
    for (unsigned side : {0, 1})
      if (isTrue(both.getOperand(side)))
        return both.getOperand(1 - side);
  return {};
}

void resolveAll(func::FuncOp function) {
  TensorBuilder b(function);
  Densifier densifier(b);
  for (Operation *op : opsOf(function))
    TypeSwitch<Operation *>(op)
        .Case<ReduceOp, MomentsOp, SoftmaxOp>(
            [&](auto op) { resolve(op, dimsOf(op.getSource()), densifier); })
        .Case([&](ScatterOp op) { resolve(op, spaceOf(op), densifier); })
        .Case([&](GatherOp op) { resolve(op, b, densifier); });
  eraseDeadOps(function);
}

/// Has loops carry the padding that is read of their values, and says whether there was any.
FailureOr<bool> carryReadPadding(func::FuncOp function) {
  TensorBuilder b(function);
  bool hasChanged = false;
  for (GatherOp op : opsOf<GatherOp>(function)) {
    if (!isCarried(op.getSource()) || !readsPadding(op, b))
      continue;
    if (failed(carryPadding(b, op.getSource())))
      return emitError(op.getLoc())
             << "this reads the padding of " << describe(toDims(op.getAlong()))
             << ", but a loop or a branch that changes lengths keeps no padding; mask the tensor";
    hasChanged = true;
  }
  return hasChanged;
}

LogicalResult verifyReady(func::FuncOp function) {
  SmallVector<Operation *> ops = opsOf(function);
  for (auto bucketize : opsOf<BucketizeOp>(function))
    for (Operation *op : ops)
      if (DimAttr members = tagOf(bucketize.getMembers());
          op->hasAttr("unmasked") && llvm::is_contained(uniteDims(op->getOperands()), members))
        return op->emitOpError() << "cannot read the padding of " << describe(members)
                                 << ", which rf.bucketize binds";
  for (Operation *op : ops)
    if (isExpandedToViews(op) || isa<IfOp>(op))
      return op->emitOpError(isa<IfOp>(op) ? "is not a loop yet; run --rf-normalize-loops first"
                                           : "is not a gather yet; run --rf-expand-views first");
  return success();
}

struct ResolvePadding final : ProgramPass<impl::ResolvePaddingBase<ResolvePadding>> {
  void runOnProgram(func::FuncOp function) override {
    if (failed(verifyReady(function)))
      return signalPassFailure();
    for (FailureOr<bool> goesOn = true; *goesOn;) {
      resolveAll(function);
      if (goesOn = carryReadPadding(function); failed(goesOn))
        return signalPassFailure();
    }

    TensorBuilder b(function);
    for (Operation *op : opsOf(function)) {
      b.moveTo(op);
      if (auto gather = dyn_cast<GatherOp>(op))
        tightenBounds(gather, b);
      else if (Value simpler = foldMask(op, b))
        b.replace(op->getResult(0), simpler);
    }
    eraseDeadOps(function);
  }
};

} // namespace
} // namespace rf
