//===- Differentiate.cpp --------------------------------------------------===//
//
// 1. Remove padding, which leaves few kinds of ops, and only positions that have a gradient.
// 2. Replace each rf.gradient by a sweep back through the ops that lead to its outputs. A later one
//    may sweep through the ops of an earlier one.
// 3. Remove the ops that only mark tensors.
//
//===----------------------------------------------------------------------===//
#include "Backward.h"
#include "rf/Autodiff/Passes.h"
#include "rf/IR/Precision.h"
#include "rf/IR/ProgramPass.h"
#include "rf/Transforms/Passes.h"

namespace rf {
#define GEN_PASS_DEF_DIFFERENTIATE
#include "rf/AutodiffPasses.h.inc"

namespace {

/// The ops that the outputs of `op` are computed by since any rf.stop_gradient, in program order.
SmallVector<Operation *> findProducers(GradientOp op) {
  DenseSet<Operation *> needed;
  for (SmallVector<Value> pending(op.getOutputs()); !pending.empty();) {
    Value value = pending.pop_back_val();
    if (Operation *producer = value.getDefiningOp(); producer && !isa<StopGradientOp>(producer) &&
                                                     isAvailableAt(value, op) &&
                                                     needed.insert(producer).second)
      producer->walk([&](Operation *inner) { llvm::append_range(pending, inner->getOperands()); });
  }
  return llvm::filter_to_vector(opsOf(op->getParentOfType<func::FuncOp>()),
                                [&](Operation *other) { return needed.contains(other); });
}

/// A sweep within the body of a loop cannot go back into earlier iterations.
LogicalResult verifyWithinIteration(GradientOp op, ArrayRef<Operation *> producers) {
  for (auto loop = op->getParentOfType<WhileOp>(); loop; loop = loop->getParentOfType<WhileOp>()) {
    DenseSet<Value> varied;
    for (Value source : op.getSources())
      if (!isDefinedIn(source, loop))
        varied.insert(source);
    spreadVariation(
        llvm::to_vector(llvm::make_pointer_range(op->getParentOfType<func::FuncOp>().front())),
        varied);
    auto isCarried = [&](Value value) {
      return findCarrier(value) == loop && varied.contains(value);
    };
    bool isNeeded = llvm::any_of(op.getOutputs(), isCarried);
    for (Operation *producer : producers)
      producer->walk(
          [&](Operation *inner) { isNeeded |= llvm::any_of(inner->getOperands(), isCarried); });
    if (isNeeded)
      return emitError(op.getLoc()) << "this gradient is in a loop, but its source also reaches "
                                       "it through what the loop carries; take it after the loop";
  }
  return success();
}

/// The first op, joined with those that differ only in their sources, so that they share a sweep.
GradientOp joinAlike(ArrayRef<GradientOp> ops) {
  GradientOp first = ops.front();
  auto alike = llvm::filter_to_vector(ops, [&](GradientOp op) {
    return op == first ||
           (op->getBlock() == first->getBlock() &&
            llvm::equal(op.getOutputs(), first.getOutputs()) &&
            llvm::equal(op.getSeeds(), first.getSeeds()) &&
            llvm::all_of(op.getSources(), [&](Value x) { return isAvailableAt(x, first); }));
  });
  SmallVector<Value> sources, results;
  for (GradientOp op : alike) {
    llvm::append_range(sources, op.getSources());
    llvm::append_range(results, op.getResults());
  }
  OpBuilder b(first);
  auto joined = GradientOp::create(b, first.getLoc(), TypeRange(ValueRange(results)),
                                   first.getOutputs(), first.getSeeds(), sources);
  for (auto [before, after] : llvm::zip_equal(results, joined.getResults()))
    before.replaceAllUsesWith(after);
  for (GradientOp op : alike)
    op.erase();
  return joined;
}

LogicalResult expand(GradientOp op) {
  ViewBuilder b(op->getParentOfType<func::FuncOp>());
  SmallVector<Operation *> producers = findProducers(op);
  if (failed(verifyWithinIteration(op, producers)))
    return failure();
  b.moveTo(op);
  Operation *first = b.index(0).getDefiningOp();
  Backward sweep(b, producers, op.getSources());
  for (auto [i, output] : llvm::enumerate(op.getOutputs()))
    sweep.add(output, op.getSeeds().empty() ? b.expandTo(b.like(output, 1), dimsOf(output))
                                            : op.getSeeds()[i]);
  if (failed(sweep.run()))
    return failure();
  b.moveTo(op);
  for (auto [source, result] : llvm::zip_equal(op.getSources(), op.getResults())) {
    Value gradient = sweep.gradientOf(source);
    b.replace(result, gradient ? gradient : b.like(result, 0));
  }
  completeLoops(b, op->getParentOfType<func::FuncOp>());
  recomputeAttention(b, findProducers(op), first);
  op.erase();
  return success();
}

/// The rules for products know one type.
void widenOperands(func::FuncOp function) {
  TensorBuilder b(function);
  for (Operation *op : opsOf(function))
    if (isProduct(op) && hasNarrowOperands(op)) {
      b.moveTo(op);
      for (OpOperand &use : op->getOpOperands())
        use.set(b.cast(use.get(), elementTypeOf(op->getResult(0))));
    }
}

/// `--rf-decompose` joins the two ops again.
void splitAttention(func::FuncOp function) {
  TensorBuilder b(function);
  for (auto op : opsOf<AttentionOp>(function)) {
    b.moveTo(op);
    Value weights = SoftmaxOp::create(b, op.getScores().getType(), op.getScores(), op.getOver());
    if (op.getFactors())
      weights = b.mul(weights, op.getFactors());
    b.replace(op, b.matmul(weights, op.getValues(), toDims(op.getOver())));
    op.erase();
  }
}

struct Differentiate final : ProgramPass<impl::DifferentiateBase<Differentiate>> {
  void runOnProgram(func::FuncOp function) override {
    bool hasGradients = !opsOf<GradientOp>(function).empty();
    if (hasGradients && failed(expandAll(function)))
      return signalPassFailure();
    for (Operation *op : opsOf(function))
      if (isa<WatchOp, StopGradientOp, ScaledGradientOp>(op)) {
        op->getResult(0).replaceAllUsesWith(op->getOperand(0));
        op->erase();
      }
    if (hasGradients)
      eraseDeadOps(function);
  }

  LogicalResult expandAll(func::FuncOp function) {
    if (precisionOf(function) == Precision::Int8)
      return emitError(opsOf<GradientOp>(function).front().getLoc())
             << "the precision 'int8' has no gradients; train in 'bf16', or call the function "
                "under torch.no_grad()";
    widenOperands(function);
    OpPassManager passes(func::FuncOp::getOperationName());
    addPassesThatRemovePadding(passes);
    if (failed(runPipeline(passes, function)))
      return failure();
    splitAttention(function);
    for (auto ops = opsOf<GradientOp>(function); !ops.empty(); ops = opsOf<GradientOp>(function))
      if (failed(expand(joinAlike(ops))))
        return failure();
    return success();
  }
};

} // namespace
} // namespace rf
