//===- Products.cpp - The derivatives of matmuls and of attention ---------===//
#include "rf/Analysis/Products.h"
#include "Backward.h"
#include "rf/Analysis/Views.h"

namespace rf {

Value multiplyInRectangles(ViewBuilder &b, Value lhs, Value rhs, DimsRef over) {
  auto isTiled = [&](Value left, Value right, DimsRef summed) {
    // NOLINTNEXTLINE(readability-suspicious-call-argument): either side may give the rows.
    return MatmulLayout::of(left, right, summed) || MatmulLayout::of(right, left, summed);
  };
  if (isTiled(lhs, rhs, over))
    return b.matmul(lhs, rhs, over);
  Dims space = uniteDims({lhs, rhs}), grid = subtract(intersect(dimsOf(lhs), dimsOf(rhs)), over);
  // The innermost of the dims whose lengths vary within one product.
  Dims candidates = llvm::filter_to_vector<6>(parentsFirst(space), [&](DimAttr dim) {
    return isBoundedByLengths(dim, space) && !isSubset(dim.getPer(), grid);
  });
  if (candidates.empty())
    return b.matmul(lhs, rhs, over);
  DimAttr ragged = candidates.back();
  Dims parents = intersect(space, withAncestors(ragged.getPer()));
  Value lengths =
      b.reduce(ReduceMode::Max, b.expandTo(b.size(ragged), parents), subtract(parents, grid));
  DimAttr side = tagOf(b.bind(b.fresh.create(ragged.getName(), dimsOf(lengths)),
                              b.apply(ElementwiseKind::Relu, lengths)));
  auto widen = [&](Value tensor) {
    bool hasDim = llvm::is_contained(dimsOf(tensor), ragged);
    return hasDim ? b.gather(tensor, b.positions(side), ragged, GatherBounds::Unchecked) : tensor;
  };
  Dims summed(over);
  llvm::replace(summed, ragged, side);
  // One of the operands has to know the lengths, and so give the zeros.
  auto knowsLengths = [&](Value tensor) {
    return isSubset(unite(ragged, ragged.getPer()), dimsOf(tensor));
  };
  bool isExact = knowsLengths(lhs) || knowsLengths(rhs) ||
                 intersect(over, unite(ragged, ragged.getPer())).empty();
  Value left = widen(lhs), right = widen(rhs);
  if (!isExact || !isTiled(left, right, summed))
    return b.matmul(lhs, rhs, over);
  Value product = b.matmul(left, right, summed);
  return llvm::is_contained(over, ragged)
             ? product
             : b.gather(product, b.positions(ragged), side, GatherBounds::Unchecked);
}

void differentiate(Backward &sweep, MatmulOp op) {
  ViewBuilder &b = sweep.b;
  Value g = sweep.gradientOf(op);
  // The weight goes first, so that the gradient and the other operand are soon free.
  for (unsigned side : {1, 0}) {
    Value own = op.getOperand(side), other = op.getOperand(1 - side);
    if (!sweep.needs(own))
      continue;
    Dims over = subtract(dimsOf(other), dimsOf(own));
    // The gradients of windows are summed along the channels, which a filter does not have
    // innermost.
    if (own.getDefiningOp<GatherOp>() && areStatic(dimsOf(other)) && !areStatic(dimsOf(own)))
      other = TransposeOp::create(
          b,
          TensorType::get(unite(over, intersect(dimsOf(own), dimsOf(other))), elementTypeOf(other)),
          other);
    if (over.empty())
      sweep.add(own, b.mul(g, other));
    else
      sweep.add(own, side == 0 ? multiplyInRectangles(b, g, other, over)
                               : multiplyInRectangles(b, other, g, over));
  }
}

namespace {

/// Keeps a copy apart from its original, where passes merge equal ops.
constexpr llvm::StringLiteral kRecomputedAttr = "rf.recomputed";

/// Finds the ops that give a number per pair of a query and a key.
class PairFinder {
public:
  PairFinder(Value weights, Value values, DimsRef keys)
      : queries(subtract(dimsOf(weights), dimsOf(values))) {
    visit(weights, keys, 0);
  }

  SetVector<Operation *> ops;
  bool hasSoftmax = false;

private:
  void visit(Value tensor, DimsRef keys, unsigned depth) {
    constexpr unsigned kMostSteps = 32;
    Operation *op = tensor.getDefiningOp();
    if (depth == kMostSteps || !isTensor(tensor) || intersect(dimsOf(tensor), keys).empty() ||
        intersect(dimsOf(tensor), queries).empty() ||
        !isa_and_nonnull<ElementwiseOp, TransposeOp, ExpandDimsOp, GatherOp, SoftmaxOp, MatmulOp>(
            op) ||
        !ops.insert(op) || isa<MatmulOp>(op))
      return;
    if (auto gather = dyn_cast<GatherOp>(op))
      return visit(gather.getSource(), unite(keys, toDims(gather.getAlong())), depth + 1);
    if (auto softmax = dyn_cast<SoftmaxOp>(op))
      hasSoftmax |= !softmax.getLog() && isSubset(toDims(softmax.getOver()), keys);
    for (Value operand : op->getOperands())
      visit(operand, keys, depth + 1);
  }

  Dims queries;
};

class Recomputer {
public:
  Recomputer(ViewBuilder &b, const DenseSet<Operation *> &pairwise) : b(b), pairwise(pairwise) {}

  /// `tensor`, or a copy of it if it is pairwise.
  Value get(Value tensor) {
    Operation *op = tensor.getDefiningOp();
    if (!pairwise.contains(op))
      return tensor;
    if (Value known = copies.lookup(tensor))
      return known;
    auto operands =
        llvm::map_to_vector(op->getOperands(), [&](Value operand) { return get(operand); });
    b.setLoc(op->getLoc());
    if (auto matmul = dyn_cast<MatmulOp>(op)) {
      Value product = multiplyInRectangles(b, operands[0], operands[1], toDims(matmul.getOver()));
      product.getDefiningOp()->setDiscardableAttr(kRecomputedAttr, b.getUnitAttr());
      return copies[tensor] = TransposeOp::create(b, tensor.getType(), product);
    }
    Operation *copy = b.clone(*op);
    copy->setOperands(operands);
    copy->setDiscardableAttr(kRecomputedAttr, b.getUnitAttr());
    return copies[tensor] = copy->getResult(0);
  }

private:
  ViewBuilder &b;
  const DenseSet<Operation *> &pairwise;
  DenseMap<Value, Value> copies;
};

} // namespace

void recomputeAttention(ViewBuilder &b, ArrayRef<Operation *> forward, Operation *first) {
  DenseSet<Operation *> pairwise;
  for (Operation *op : forward)
    if (auto matmul = dyn_cast<MatmulOp>(op))
      for (unsigned side : {0, 1})
        if (PairFinder finder(op->getOperand(side), op->getOperand(1 - side),
                              toDims(matmul.getOver()));
            finder.hasSoftmax)
          pairwise.insert_range(finder.ops);

  Recomputer recomputer(b, pairwise);
  for (Operation &op : llvm::make_range(first->getIterator(), b.getInsertionPoint())) {
    b.setInsertionPoint(&op);
    op.walk([&](Operation *inner) {
      for (OpOperand &use : inner->getOpOperands())
        use.set(recomputer.get(use.get()));
    });
  }
}

} // namespace rf
