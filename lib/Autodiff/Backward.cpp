#include "Backward.h"

#include "rf/Analysis/Views.h"

namespace rf {

void spreadVariation(ArrayRef<Operation *> ops, DenseSet<Value> &varied) {
  auto isVaried = [&](Value value) { return varied.contains(value); };
  for (Operation *op : ops) {
    if (auto loop = dyn_cast<WhileOp>(op)) {
      SmallVector<Operation *> body(llvm::make_pointer_range(*loop.getBody()));
      for (bool isFirst = true, hasGrown = true; hasGrown; isFirst = false) {
        hasGrown = isFirst;
        for (auto [initial, next, argument, result] :
             llvm::zip_equal(loop.getInitial(), loop.getNext(), loop.getBody()->getArguments(),
                             loop.getResults()))
          if (isVaried(initial) || isVaried(next)) {
            hasGrown |= varied.insert(argument).second;
            varied.insert(result);
          }
        if (hasGrown)
          spreadVariation(body, varied);
      }
      continue;
    }
    // The scale of a gradient has no effect on the value.
    OperandRange operands =
        op->getOperands().take_front(isa<ScaledGradientOp>(op) ? 1 : op->getNumOperands());
    if (isa<StopGradientOp, PauseOp>(op) || llvm::none_of(operands, isVaried))
      continue;
    for (Value result : op->getResults())
      if (isTensor(result) && isFloat(elementTypeOf(result)))
        varied.insert(result);
  }
}

Value sumAlong(ViewBuilder &b, Value terms, DimsRef dims) {
  constexpr int64_t kFewTerms = 4;
  int64_t count = staticVolume(dims);
  if (!areStatic(dims) || count == 0 || count > kFewTerms || isHalf(elementTypeOf(terms)) ||
      !maskedDims(dimsOf(terms), dims).empty())
    return b.reduce(ReduceMode::Sum, terms, dims);
  Value sum;
  for (int64_t position : llvm::seq(count)) {
    Value term =
        b.gather(terms, b.unflatten(b.index(position), dims), dims, GatherBounds::InBounds);
    sum = sum ? b.add(sum, term) : term;
  }
  return sum;
}

Backward::Backward(ViewBuilder &b, ArrayRef<Operation *> ops, ValueRange sources) : b(b), ops(ops) {
  varied.insert_range(sources);
  spreadVariation(ops, varied);
}

void Backward::add(Value tensor, Value term) {
  if (!needs(tensor))
    return;
  if (Dims repeated = subtract(dimsOf(term), dimsOf(tensor)); !repeated.empty())
    term = sumAlong(b, term, repeated);
  term = b.expandTo(b.cast(term, elementTypeOf(tensor)), dimsOf(tensor));
  Value &sum = gradients[tensor];
  sum = sum ? b.add(sum, term) : term;
}

LogicalResult Backward::run() {
  for (Operation *op : llvm::reverse(ops)) {
    b.setLoc(op->getLoc());
    if (llvm::any_of(op->getResults(), [&](Value result) { return gradients.contains(result); }) &&
        failed(visit(op)))
      return failure();
  }
  return success();
}

LogicalResult Backward::visit(Operation *op) {
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<TransposeOp, ExpandDimsOp, WatchOp>([&](auto op) {
        add(op.getSource(), gradientOf(op));
        return success();
      })
      .Case([&](GatherOp op) {
        add(op.getSource(), transposeGather(b, op, gradientOf(op)));
        return success();
      })
      .Case<ElementwiseOp, ScaledGradientOp, RandomOp, SortOp, ReduceOp, ScatterOp, MomentsOp,
            SoftmaxOp, CumsumOp, MatmulOp, AppendOp>([&](auto op) {
        differentiate(*this, op);
        return success();
      })
      .Case([&](WhileOp op) { return differentiate(*this, op); })
      .Default([](Operation *op) { return op->emitOpError("has no gradient"); });
}

DimAttr makeDenseTwin(ViewBuilder &b, DimAttr dim) {
  if (std::optional<int64_t> size = dim.getSize())
    return b.fresh.createStatic(dim.getName(), *size);
  return tagOf(b.bind(b.fresh.create(dim.getName(), {}), b.extent(dim)));
}

} // namespace rf
