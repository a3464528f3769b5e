#include "BoundsProver.h"
#include "rf/Analysis/Loops.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/ProgramPass.h"
#include "rf/Transforms/Passes.h"

namespace rf {
#define GEN_PASS_DEF_HOISTINVARIANTS
#include "rf/TransformsPasses.h.inc"

namespace {

/// Whether `op` is harmless if its loop turns out not to run.
bool canRunEarly(Operation *op, const TensorBuilder &b) {
  if (auto bind = dyn_cast<BindDimOp>(op)) {
    DimsRef space = dimsOf(bind.getLengths());
    return BoundsProver(b, space, space).isNonNegative(bind.getLengths());
  }
  return op->getNumRegions() == 0 && op->getNumResults() > 0 && !isa<DeriveDimOp>(op);
}

struct HoistInvariants final : ProgramPass<impl::HoistInvariantsBase<HoistInvariants>> {
  void runOnProgram(func::FuncOp function) override {
    TensorBuilder b(function);
    DenseSet<Value> constants = findConstants(function);
    for (SmallVector<WhileOp> loops = opsOf<WhileOp>(function); WhileOp loop : llvm::reverse(loops))
      for (Operation &op : llvm::make_early_inc_range(loop.getBody()->without_terminator())) {
        auto varies = [&](Value operand) { return isDefinedIn(operand, loop); };
        if (llvm::none_of(op.getOperands(), varies) && canRunEarly(&op, b) &&
            (!runsOnce(loop) || constants.contains(op.getResult(0))))
          op.moveBefore(loop);
      }
  }
};

} // namespace
} // namespace rf
