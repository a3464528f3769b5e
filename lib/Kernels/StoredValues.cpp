#include "StoredValues.h"

#include "Activations.h"
#include "CarriedValues.h"
#include "CostlyValues.h"
#include "Layouts.h"
#include "rf/Analysis/Loops.h"
#include "rf/Analysis/Narrowing.h"
#include "rf/Analysis/Products.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/DTypes.h"
#include "rf/IR/Signature.h"

#include "rf/Kernels/Stage.h"

#include <queue>

namespace rf {
namespace {

/// Each result gets memory of its own. The pause hands over the first ones, and the others take no
/// memory before it.
void keepResults(func::ReturnOp op) {
  auto pauses = op->getBlock()->getOps<PauseOp>();
  PauseOp pause = pauses.empty() ? PauseOp() : *pauses.begin();
  for (OpOperand &use : op->getOpOperands()) {
    // The result of a loop reaches the pause and the return through a transpose each.
    bool isHandedOver = pause && use.getOperandNumber() < pause.getNumOperands();
    Value value = isHandedOver ? pause.getOperand(use.getOperandNumber()) : use.get();
    KeepOp kept = keepAfter(value, value.getType());
    use.set(kept);
    if (isHandedOver)
      pause.setOperand(use.getOperandNumber(), kept);
    else if (pause && kept->isBeforeInBlock(pause))
      kept->moveAfter(pause);
  }
}

void keepForHost(Operation *op) {
  if (auto bind = dyn_cast<BindDimOp>(op)) {
    // The runtime takes lengths as i64 in the order of the `per` dims.
    OpBuilder b(op);
    auto type = TensorType::get(tagOf(bind).getPer(), b.getI64Type());
    op->setOperand(0, keepAfter(CastOp::create(b, op->getLoc(), type, bind.getLengths()), type));
  } else if (auto loop = dyn_cast<WhileOp>(op)) {
    keepCarriedValues(loop);
  } else if (auto append = dyn_cast<AppendOp>(op)) {
    OpBuilder b(op);
    Dims order = unite(DimsRef(toDims(append.getAlong())).drop_front(),
                       DimsRef(dimsOf(append)).drop_front());
    append.getTailMutable().set(KeepOp::create(
        b, op->getLoc(), TensorType::get(order, elementTypeOf(append)), append.getTail()));
  } else if (auto end = dyn_cast<func::ReturnOp>(op)) {
    keepResults(end);
  } else if (isa<AssertOp, BucketizeOp, CumsumOp, SortOp, SearchSortedOp>(op)) {
    for (OpOperand &use : op->getOpOperands())
      if (Value value = use.get(); isTensor(value) && !isa<BlockArgument>(value))
        use.set(keepAfter(value, value.getType()));
  }
}

/// The last value that the elementwise ops after a product lead to before anything else reads them.
Value findEpilogueEnd(Value product) {
  auto isLater = [](Operation *a, Operation *b) { return b->isBeforeInBlock(a); };
  std::priority_queue<Operation *, std::vector<Operation *>, decltype(isLater)> readers(isLater);
  for (Value value = product, end;;) {
    end = readers.empty() ? value : end;
    for (Operation *user : value.getUsers())
      readers.push(product.getParentBlock()->findAncestorOpInBlock(*user));
    Operation *next = readers.empty() ? nullptr : readers.top();
    if (!isa_and_nonnull<ElementwiseOp, TransposeOp>(next) ||
        !isSameSet(dimsOf(next->getResult(0)), dimsOf(product)))
      return end;
    while (!readers.empty() && readers.top() == next)
      readers.pop();
    value = next->getResult(0);
  }
}

/// Stores what products and merges need in memory, in the order in which they read it.
class OperandKeeper {
public:
  explicit OperandKeeper(DenseSet<Operation *> &fixed) : fixed(fixed) {}

  void visit(GatherOp op, bool isConstant) {
    Value source = op.getSource();
    if (!isInlined(source.getDefiningOp()) || (matchMerge(op) && isMergeOfWords(source)))
      return;
    // A small table that is read many times is worth a copy whose rows are vectors.
    for (DimAttr dim : dimsOf(source))
      if (Dims along = toDims(op.getAlong());
          isa<WhileOp>(op->getParentOp()) && sharesIndices(op, dim) && areStatic(along) &&
          staticVolume(dimsOf(op)) >= 2 * staticVolume(dimsOf(source)))
        return keepAs(source, unite(subtract(dimsOf(source), dim), dim));
    if (!matchMerge(op))
      return;
    Dims order(dimsOf(source)), along = toDims(op.getAlong());
    bool isWeights = areStatic(order) &&
                     (isMergeOfWords(op) || llvm::all_of(op->getUsers(), llvm::IsaPred<MatmulOp>));
    if (!isConstant && !isWeights && !isRunIn(along, order))
      order = unite(subtract(order, along), along);
    keepAs(source, order);
  }

  void visit(MatmulOp op, const MatmulLayout &layout) {
    // Operands that vary over several ragged dims are put together tile by tile.
    if (!areStatic(layout.grid) || !layout.outerDepth.empty())
      return;
    Dims rows = layout.rows.allDims(), columns = layout.columns.dims();
    Dims depth = layout.depth.allDims();
    if (areStatic(depth))
      return keepOperand(op.getLhs(), unite(layout.grid, unite(rows, depth)));
    // In a sum over frames, each tile of one side would evaluate the other side again.
    constexpr int64_t kOneTile = 128;
    if (!areStatic(unite(rows, columns)))
      return;
    if (staticVolume(columns) > kOneTile)
      keepOperand(op.getLhs(), unite(depth, unite(layout.grid, rows)));
    if (staticVolume(rows) > kOneTile)
      keepOperand(op.getRhs(), unite(depth, unite(layout.grid, columns)));
  }

private:
  /// Views, such as windows, are put together tile by tile.
  void keepOperand(Value operand, DimsRef order) {
    if (Renamed source(operand);
        source.tensor.getDefiningOp<ElementwiseOp>() && !isWindows(operand))
      keepAs(source.tensor, llvm::map_to_vector(intersect(order, source.dims),
                                                [&](DimAttr dim) { return source.toSource(dim); }));
  }

  void keepAs(Value value, DimsRef order) {
    KeepOp kept = keepAfter(value, TensorType::get(order, elementTypeOf(value)));
    value.replaceUsesWithIf(kept, [](OpOperand &use) { return !isa<KeepOp>(use.getOwner()); });
    fixed.insert(kept);
  }

  DenseSet<Operation *> &fixed;
};

/// Stores what kernels would otherwise derive from weights in each call, unless that is far larger.
void keepConstants(func::FuncOp function) {
  constexpr int64_t kSmall = 1 << 20;
  DenseSet<Value> constants = findConstants(function);
  DenseMap<Value, int64_t> sources;
  auto sourceSize = [&](Value value) {
    return isInlined(value.getDefiningOp()) ? sources.lookup(value) : staticVolume(dimsOf(value));
  };
  auto varies = [&](Operation *user) {
    return user->getNumResults() == 1 && !constants.contains(user->getResult(0));
  };
  // A copy of a weight can have the order of what it is combined with.
  for (BlockArgument weight : function.getArguments()) {
    auto isCombined = [&](OpOperand &use) {
      return isa<CombineOp>(use.getOwner()) && varies(use.getOwner());
    };
    if (constants.contains(weight) && withoutUnitDims(dimsOf(weight)).size() > 1 &&
        llvm::all_of(weight.getUses(), isCombined) && !weight.use_empty())
      weight.replaceUsesWithIf(keepAfter(weight, weight.getType()), isCombined);
  }
  for (Operation &op : llvm::make_early_inc_range(function.front())) {
    if (!isa<ElementwiseOp, GatherOp, TransposeOp, ExpandDimsOp>(op))
      continue;
    Value value = op.getResult(0);
    for (Value operand : op.getOperands())
      if (constants.contains(value) && isTensor(operand))
        sources[value] = std::max(sourceSize(operand), sources.lookup(value));
    auto gather = dyn_cast<GatherOp>(op);
    bool isWeights = isFloat(elementTypeOf(value)) || elementTypeOf(value).isInteger(8);
    if (constants.contains(value) && isWeights && !dimsOf(value).empty() &&
        !isa<ExpandDimsOp>(op) && !(gather && matchMerge(gather)) &&
        llvm::any_of(value.getUsers(), varies) &&
        staticVolume(dimsOf(value)) <= std::max(sources.lookup(value), kSmall))
      keep(value);
  }
}

} // namespace

KeepOp keepAfter(Value value, Type type) {
  OpBuilder b(value.getContext());
  b.setInsertionPointAfterValue(value);
  return KeepOp::create(b, value.getLoc(), type, value);
}

Operation *keep(Value value) {
  auto users = value.getUsers();
  auto found = llvm::find_if(users, [&](Operation *user) {
    return isa<KeepOp>(user) && user->getResult(0).getType() == value.getType() &&
           user->getBlock() == value.getParentBlock() && !isInitialValue(user->getResult(0));
  });
  Operation *kept = found == users.end() ? keepAfter(value, value.getType()) : *found;
  kept->moveAfter(value.getDefiningOp());
  value.replaceAllUsesExcept(kept->getResult(0), kept);
  return kept;
}

void insertKeeps(func::FuncOp function, unsigned costToShare, bool hasLoadTime) {
  Block &block = function.front();
  llvm::for_each(opsOf(block), keepForHost);
  keepActivations(block);

  DenseSet<Operation *> fixed;
  OperandKeeper operands(fixed);
  DenseSet<Value> constants = findConstants(function);
  DenseMap<Operation *, AttentionOp> scoreProducts = findScoreProducts(block);
  for (auto gather : opsOf<GatherOp>(block))
    operands.visit(gather, constants.contains(gather));
  for (auto matmul : opsOf<MatmulOp>(block))
    if (std::optional<MatmulLayout> layout = MatmulLayout::of(matmul);
        layout && !scoreProducts.contains(matmul))
      operands.visit(matmul, *layout);
  auto isKeptNearby = [](Operation *user) {
    return isa<KeepOp>(user) && user->getBlock() == user->getOperand(0).getParentBlock();
  };
  for (Operation *op : opsOf(block))
    if (isProduct(op) && !scoreProducts.contains(op))
      if (Value end = findEpilogueEnd(op->getResult(0));
          end != op->getResult(0) && !llvm::all_of(end.getUsers(), isKeptNearby))
        keep(end);
  if (hasLoadTime)
    keepConstants(function);
  keepCostlyValues(block, costToShare);
  chooseLayouts(block, fixed, findConstants(function));
}

} // namespace rf
