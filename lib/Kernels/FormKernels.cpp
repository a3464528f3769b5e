#include "KernelGraph.h"
#include "StoredValues.h"
#include "rf/Analysis/Products.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/Blocks.h"
#include "rf/IR/DTypes.h"
#include "rf/IR/ProgramPass.h"
#include "rf/Kernels/Passes.h"
#include "rf/Kernels/Stage.h"

#include "mlir/IR/IRMapping.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/RegionUtils.h"

namespace rf {
#define GEN_PASS_DEF_FORMKERNELS
#include "rf/KernelsPasses.h.inc"

namespace {

/// Reduces each sequence first and the batch afterward, so that sequences are parallel tasks.
void splitAtParents(ReduceOp op) {
  DimsRef space = dimsOf(op.getSource());
  Dims over = toDims(op.getOver());
  Dims parents =
      llvm::filter_to_vector<6>(over, [&](DimAttr dim) { return boundsAnother(dim, space); });
  Dims leaves = subtract(over, parents);
  if (llvm::none_of(leaves, [&](DimAttr dim) { return !intersect(dim.getPer(), parents).empty(); }))
    return;
  OpBuilder b(op);
  auto type = TensorType::get(subtract(space, leaves), elementTypeOf(op));
  op.setOperand(ReduceOp::create(b, op.getLoc(), type, op.getMode(), op.getSource(),
                                 toArrayAttr(op.getContext(), leaves)));
  op.setOverAttr(toArrayAttr(op.getContext(), parents));
}

void expandToSum(MatmulOp op) {
  OpBuilder b(op);
  auto convert = [&](Value tensor, Type element) -> Value {
    return elementTypeOf(tensor) == element
               ? tensor
               : CastOp::create(b, op.getLoc(), TensorType::get(dimsOf(tensor), element), tensor);
  };
  Type element = isFloat(elementTypeOf(op)) ? elementTypeOf(op) : b.getI64Type();
  Value wider = *llvm::max_element(
      op.getOperands(), [](Value x, Value y) { return dimsOf(x).size() < dimsOf(y).size(); });
  auto type = TensorType::get(unite(dimsOf(wider), uniteDims(op.getOperands())), element);
  Value lhs = convert(op.getLhs(), element), rhs = convert(op.getRhs(), element);
  Value terms = CombineOp::create(b, op.getLoc(), type, ElementwiseKind::Mul, lhs, rhs);
  Value sums = ReduceOp::create(b, op.getLoc(), TensorType::get(dimsOf(op), element),
                                ReduceMode::Sum, terms, op.getOver());
  op.replaceAllUsesWith(convert(sums, elementTypeOf(op)));
  op.erase();
}

void expandUntiled(Block &block) {
  DenseMap<Operation *, AttentionOp> scoreProducts = findScoreProducts(block);
  for (auto matmul : opsOf<MatmulOp>(block))
    if (!scoreProducts.contains(matmul) && !MatmulLayout::of(matmul))
      expandToSum(matmul);
}

/// Moves the stored ops of `unit` into `body`, each after copies of the inlined ops that it needs.
void fillBody(const Unit &unit, Block &body) {
  OpBuilder b(unit.ops.front()->getContext());
  b.setInsertionPointToEnd(&body);
  IRMapping copies;
  std::function<Value(Value)> copy = [&](Value value) {
    if (Operation *op = value.getDefiningOp(); isInlined(op) && !copies.contains(value)) {
      llvm::for_each(op->getOperands(), copy);
      b.clone(*op, copies);
    }
    return copies.lookupOrDefault(value);
  };
  for (Operation *op : unit.ops) {
    for (OpOperand &operand : op->getOpOperands())
      operand.set(copy(operand.get()));
    op->moveBefore(&body, body.end());
  }
}

/// Wraps `body` into a kernel whose results are the stored values that others read.
void buildKernel(OpBuilder &b, const Unit &unit, std::unique_ptr<Block> body) {
  OpBuilder inner(b.getContext());
  inner.setInsertionPointToEnd(body.get());
  auto isOutside = [&](OpOperand &use) { return use.getOwner()->getBlock() != body.get(); };
  SmallVector<Value> shared, kept;
  for (Operation *op : unit.ops) {
    Value value = op->getResult(0);
    if (llvm::none_of(value.getUses(), isOutside))
      continue;
    shared.push_back(value);
    kept.push_back(isa<KeepOp>(op) ? value
                                   : KeepOp::create(inner, op->getLoc(), value.getType(), value));
  }
  Location loc = unit.ops.back()->getLoc();
  YieldOp::create(inner, loc, kept);
  auto kernel = KernelOp::create(b, loc, ValueRange(kept).getTypes(),
                                 toArrayAttr(b.getContext(), unit.parallel), DenseI64ArrayAttr(),
                                 unit.isAtLoad);
  for (auto [value, result] : llvm::zip_equal(shared, kernel.getResults()))
    value.replaceUsesWithIf(result, isOutside);
  kernel.getRegion().push_back(body.release());
}

void formKernels(Block &block, bool hasLoadTime) {
  // Only when all kernels have their copies do the uses tell which values leave a kernel.
  std::vector<Unit> units = groupIntoUnits(block, hasLoadTime);
  std::vector<std::unique_ptr<Block>> bodies(units.size());
  for (auto [unit, body] : llvm::zip_equal(units, bodies))
    if (unit.isKernel())
      fillBody(unit, *(body = std::make_unique<Block>()));
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
    if (isInlined(&op))
      op.erase();

  OpBuilder b(block.getTerminator());
  for (auto [unit, body] : llvm::zip_equal(units, bodies))
    if (body)
      buildKernel(b, unit, std::move(body));
    else
      unit.ops.front()->moveBefore(block.getTerminator());
}

struct FormKernels final : ProgramPass<impl::FormKernelsBase<FormKernels>> {
  using ProgramPass::ProgramPass;

  void runOnProgram(func::FuncOp function) override {
    Block &block = function.front();
    for (Operation *op : opsOf(block))
      if (op != block.getTerminator() && !isCore(*op)) {
        op->emitOpError(isa<KernelOp>(op)
                            ? "is formed already; go on with --rf-plan-memory, or with rf-translate"
                            : "is not a core op; run --rf-to-core first");
        return signalPassFailure();
      }
    if (failed(verifyPause(function)))
      return signalPassFailure();
    // A loop chooses the order of what it carries.
    for (YieldOp yield : opsOf<YieldOp>(block))
      for (OpOperand &use : yield->getOpOperands())
        use.set(skipTransposes(use.get()));
    IRRewriter rewriter(function);
    (void)runRegionDCE(rewriter, function.getBody());
    expandUntiled(block);
    for (auto reduce : opsOf<ReduceOp>(block))
      splitAtParents(reduce);
    insertKeeps(function, costToShare, atLoad);
    expandUntiled(block); // A stored value may have parted a matmul from its attention.

    // A loop's kernels tell which values it needs from before.
    for (SmallVector<Block *> blocks = blocksOf(function); Block *inner : llvm::reverse(blocks))
      formKernels(*inner, atLoad && inner == &block);
  }
};
} // namespace
} // namespace rf
