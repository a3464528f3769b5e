#include "rf/Analysis/Narrowing.h"

#include "rf/Analysis/Products.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/Blocks.h"

namespace rf {

/// Shorter sums, and attention with fewer queries, take longer to convert than they save.
constexpr int64_t kFewestTerms = 16, kFewestIntegerTerms = 32, kFewestQueries = 16;
/// No sum of so many products of 254 and 127 overflows an i32.
constexpr int64_t kMostIntegerTerms = 1 << 16;
/// Windows are quantized for each position anew, which only so many columns make up for.
constexpr int64_t kFewestColumnsOfWindows = 64;

/// The constants that depend on no weight, such as the sines and cosines of an STFT.
static DenseSet<Value> findTables(func::FuncOp function, const DenseSet<Value> &constants) {
  DenseSet<Value> tables;
  for (Operation *op : opsOf(function))
    for (Value result : op->getResults())
      if (constants.contains(result) &&
          llvm::all_of(op->getOperands(), [&](Value value) { return tables.contains(value); }))
        tables.insert(result);
  return tables;
}

/// The tensors whose small elements a logarithm makes as important as their large ones.
static DenseSet<Value> findLogarithmOperands(func::FuncOp function) {
  using enum ElementwiseKind;
  DenseSet<Value> operands;
  for (SmallVector<Operation *> ops = opsOf(function); Operation *op : llvm::reverse(ops)) {
    auto elementwise = dyn_cast<ElementwiseOp>(op);
    auto isOneOf = [&](std::initializer_list<ElementwiseKind> kinds) {
      return elementwise && llvm::is_contained(kinds, elementwise.getKind());
    };
    bool keepsScale = isa<TransposeOp>(op) ||
                      isOneOf({Add, Mul, TrueDiv, Maximum, Clip, Where, Abs, Square, Cast});
    if (isOneOf({Log, Log1p}) || (keepsScale && operands.contains(op->getResult(0))))
      operands.insert_range(op->getOperands());
  }
  return operands;
}

Narrowing::Narrowing(func::FuncOp function)
    : wanted(precisionOf(function)), constants(findConstants(function)),
      tables(findTables(function, constants)), logarithmOperands(findLogarithmOperands(function)),
      scoreProducts(findScoreProducts(function.front())) {}

bool Narrowing::narrows(AttentionOp op) const {
  std::optional<AttentionLayout> layout = AttentionLayout::of(op);
  return narrowsOperands(wanted) && layout && elementTypeOf(op).isF32() &&
         layout->query.getSize().value_or(kFewestQueries) >= kFewestQueries &&
         !logarithmOperands.contains(op);
}

/// Under `jit`, weights are inputs like any others, but for their static dims.
bool Narrowing::isWeights(Value tensor, Value other) const {
  auto isViewOfInput = [](Value view) {
    while (isa_and_nonnull<TransposeOp, GatherOp>(view.getDefiningOp()))
      view = view.getDefiningOp()->getOperand(0);
    return isa<BlockArgument>(view) && isa<func::FuncOp>(view.getParentBlock()->getParentOp()) &&
           areStatic(dimsOf(view));
  };
  return constants.contains(tensor) || (areStatic(dimsOf(tensor)) && isViewOfInput(tensor) &&
                                        !constants.contains(other) && !isViewOfInput(other));
}

bool Narrowing::takesIntegers(Value rows, Value weights, DimsRef over) const {
  int64_t terms = staticVolume(over);
  return isWeights(weights, rows) && MatmulLayout::of(rows, weights, over) &&
         terms >= kFewestIntegerTerms && terms <= kMostIntegerTerms &&
         (!isWindows(rows) ||
          staticVolume(subtract(dimsOf(weights), dimsOf(rows))) >= kFewestColumnsOfWindows);
}

Narrowing::Choice Narrowing::choose(MatmulOp op) const {
  Value lhs = op.getLhs(), rhs = op.getRhs();
  Dims over = toDims(op.getOver());
  if (!narrowsOperands(wanted) || !elementTypeOf(lhs).isF32() || constants.contains(op) ||
      tables.contains(lhs) || tables.contains(rhs) || logarithmOperands.contains(op) ||
      (areStatic(over) && staticVolume(over) < kFewestTerms))
    return {};
  if (AttentionOp attention = scoreProducts.lookup(op))
    return {narrows(attention) ? Precision::BF16 : Precision::F32};
  for (unsigned side : {1, 0})
    if (wanted == Precision::Int8 &&
        takesIntegers(op.getOperand(1 - side), op.getOperand(side), over))
      return {Precision::Int8, side};
  // Either side may become the columns, unless the other holds weights.
  auto isTiledAs = [&](Value rows, Value columns) {
    return !constants.contains(rows) && MatmulLayout::of(rows, columns, over);
  };
  bool isTiled = isTiledAs(lhs, rhs) || isTiledAs(rhs, lhs);
  return {isTiled ? Precision::BF16 : Precision::F32};
}

GatherOp findGather(Value operand) {
  using enum ElementwiseKind;
  for (ElementwiseKind kind : {Cast, Add, Round, Mul}) {
    auto step = operand.getDefiningOp<ElementwiseOp>();
    if (!step || step.getKind() != kind ||
        (kind == Cast && !elementTypeOf(operand).isUnsignedInteger(8)))
      break;
    operand = step->getOperand(0);
  }
  return Renamed(operand).tensor.getDefiningOp<GatherOp>();
}

bool isWindows(Value operand) {
  GatherOp gather = findGather(operand);
  return gather && staticVolume(dimsOf(gather)) > staticVolume(dimsOf(gather.getSource()));
}

} // namespace rf
