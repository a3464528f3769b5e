#include "rf/Analysis/Loops.h"
#include "rf/Analysis/Products.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/DTypes.h"
#include "rf/IR/ProgramPass.h"
#include "rf/Transforms/Passes.h"
#include "rf/Transforms/TensorBuilder.h"

#include "mlir/Analysis/TopologicalSortUtils.h"

namespace rf {
#define GEN_PASS_DEF_SKIPFINISHED
#include "rf/TransformsPasses.h.inc"

namespace {

/// In operations per sequence: what pays for finding the active ones.
constexpr double kLeastWork = 8192;
constexpr double kTypicalLength = 64;

Value findMask(WhereOp op) {
  Value mask = findCondition(op);
  DimsRef dims = dimsOf(mask);
  return dims.size() == 1 && !dims[0].isStatic() && !dims[0].isRagged() ? mask : Value();
}

/// Gives the ops that only the active sequences need a dim of the length 1 for those and 0 for the
/// others, which makes the others padding.
class Skipper {
public:
  /// With `marksActive`, the mask is true for the active sequences, and else for the others.
  Skipper(TensorBuilder &b, Block &body, Value mask, bool marksActive)
      : b(b), body(body), mask(mask), marksActive(marksActive), batch(dimsOf(mask)[0]) {}

  /// False if that is not worth it.
  bool run() {
    for (Operation &op : llvm::reverse(body))
      if (canSkip(&op) && llvm::all_of(op.getUses(), [&](OpOperand &use) {
            return isMasked(use) || skipped.contains(use.getOwner());
          }))
        skipped.insert(&op);
    if (!isWorthIt())
      return false;

    b.moveTo(skipped.back());
    active = b.fresh.create("active", batch);
    Value isActive = marksActive ? mask : b.apply(ElementwiseKind::LogicalNot, mask);
    b.bind(active, b.cast(isActive, b.getI64Type()));
    for (Operation *op : llvm::reverse(skipped))
      rewrite(op);
    sortTopologically(&body);
    return true;
  }

private:
  bool hasBatch(Value value) const {
    return isTensor(value) && llvm::is_contained(dimsOf(value), batch);
  }
  bool isActive(Value value) const {
    return isTensor(value) && llvm::is_contained(dimsOf(value), active);
  }
  static Dims spaceOf(Operation *op) {
    return unite(uniteDims(op->getOperands()), dimsOf(op->getResult(0)));
  }

  bool isMasked(OpOperand &use) const {
    auto where = dyn_cast<WhereOp>(use.getOwner());
    return where && where->getBlock() == &body &&
           &use == &(marksActive ? where.getOnTrueMutable() : where.getOnFalseMutable()) &&
           findMask(where) == mask;
  }

  bool canSkip(Operation *op) const {
    if (auto gather = dyn_cast<GatherOp>(op))
      if (llvm::is_contained(gather.getAlong(), batch))
        return false;
    return (isa<ElementwiseOp, TransposeOp, ExpandDimsOp, GatherOp, ReduceOp>(op) ||
            isProduct(op)) &&
           hasBatch(op->getResult(0)) && spaceOf(op).size() + 1 < kMaxRank;
  }

  static unsigned costOf(Operation *op) {
    auto elementwise = dyn_cast<ElementwiseOp>(op);
    return elementwise ? getKindInfo(elementwise.getKind()).cost : isStored(op) ? 1 : 0;
  }

  bool isWorthIt() const {
    double work = 0;
    for (Operation *op : skipped) {
      // Such ops are faster on all sequences at once: as lanes of vectors, or as one matrix.
      if (auto gather = dyn_cast<GatherOp>(op); gather && sharesIndices(gather, batch))
        return false;
      if (auto matmul = dyn_cast<MatmulOp>(op))
        if (hasBatch(matmul.getLhs()) != hasBatch(matmul.getRhs()) &&
            !areStatic(subtract(spaceOf(op), batch)) &&
            (MatmulLayout::of(matmul) ||
             MatmulLayout::of(matmul.getRhs(), matmul.getLhs(), toDims(matmul.getOver()))))
          return false;
      double size = costOf(op);
      for (DimAttr dim : subtract(isStored(op) ? spaceOf(op) : dimsOf(op->getResult(0)), batch))
        size *= dim.isStatic() ? static_cast<double>(staticVolume(dim)) : kTypicalLength;
      work += size;
    }
    return work >= kLeastWork;
  }

  TensorType activate(Value tensor) const {
    Dims dims(dimsOf(tensor));
    dims.insert(llvm::find(dims, batch) + 1, active);
    return TensorType::get(dims, elementTypeOf(tensor));
  }

  /// Matmuls can only share a kernel if they have the same rows.
  Value expand(Value tensor) {
    Value &known = expanded[tensor];
    if (!known)
      known =
          ExpandDimsOp::create(b, activate(tensor), tensor, b.dimsAttr(active), b.valuesOf(active));
    return known;
  }

  void rewrite(Operation *op) {
    b.moveTo(op);
    auto hasActive = [&] {
      return llvm::any_of(op->getOperands(), [&](Value operand) { return isActive(operand); });
    };
    // Cheap ops are evaluated where they are read, and stay views that others can see through.
    if (isStored(op) || (!hasActive() && costOf(op) > 2))
      for (OpOperand &use : op->getOpOperands())
        if (hasBatch(use.get()) && !isActive(use.get()))
          use.set(expand(use.get()));
    if (!hasActive())
      return;

    Value result = op->getResult(0);
    result.setType(activate(result));
    for (OpOperand *use : llvm::to_vector(llvm::make_pointer_range(result.getUses())))
      if (!skipped.contains(use->getOwner()))
        use->set(b.gather(result, b.constant(int64_t{0}, b.getI64Type()), active,
                          GatherBounds::Unchecked));
  }

  TensorBuilder &b;
  Block &body;
  Value mask;
  bool marksActive;
  DimAttr batch, active;
  /// The last op first.
  SetVector<Operation *> skipped;
  DenseMap<Value, Value> expanded;
};

struct SkipFinished final : ProgramPass<impl::SkipFinishedBase<SkipFinished>> {
  void runOnProgram(func::FuncOp function) override {
    TensorBuilder b(function);
    for (WhileOp loop : opsOf<WhileOp>(function)) {
      // The last mask covers the most.
      auto choices = llvm::to_vector(loop.getOps<WhereOp>());
      SetVector<Value> masks;
      for (WhereOp where : llvm::reverse(choices))
        if (Value mask = findMask(where))
          masks.insert(mask);
      for (Value mask : masks)
        if (Skipper(b, *loop.getBody(), mask, true).run() ||
            Skipper(b, *loop.getBody(), mask, false).run())
          break;
    }
  }
};

} // namespace
} // namespace rf
