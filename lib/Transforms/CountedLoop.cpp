#include "CountedLoop.h"

namespace rf {

static Type withOuterDim(DimAttr dim, Value tensor) {
  return TensorType::get(unite(dim, dimsOf(tensor)), elementTypeOf(tensor));
}

/// Adds a history and its dim to the arguments of the current block, and gives their next values.
static std::array<Value, 2> extendHistory(ViewBuilder &b, Value record) {
  DimAttr before = b.fresh.create("steps so far", {}), after = b.fresh.create("steps so far+1", {});
  Value dim = b.getBlock()->addArgument(b.getType<DimType>(before), b.getLoc());
  Value history = b.getBlock()->addArgument(withOuterDim(before, record), b.getLoc());
  Value longer = DeriveDimOp::create(b, b.getType<DimType>(after), DeriveKind::Add, dim,
                                     IntegerAttr(), b.getI64IntegerAttr(1), DimAttr());
  return {longer, PadOp::create(b, withOuterDim(after, record), PadMode::Constant, history,
                                b.dimsAttr(before), b.dimsAttr(after), longer, b.index(0), record)};
}

CountedLoop::CountedLoop(ViewBuilder &b, Value count, Value lengths, ValueRange initial,
                         Body body) {
  SmallVector<Value> operands = {b.index(0)};
  llvm::append_range(operands, initial);
  SmallVector<Type> types = llvm::to_vector(ValueRange(operands).getTypes());
  auto block = std::make_unique<Block>();
  block->addArguments(types, SmallVector<Location>(types.size(), b.getLoc()));

  Step next;
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(block.get());
    Value step = block->getArgument(0);
    SmallVector<Value> before(block->getArguments().drop_front());
    next = body(step, before);
    if (lengths) {
      Value isActive = b.apply(ElementwiseKind::Less, {step, lengths});
      for (auto [value, old] : llvm::zip_equal(next.state, before))
        value = b.where(isActive, value, old);
      if (next.record)
        next.record = b.where(isActive, next.record, b.like(next.record, 0));
    }
    Value following = b.plus(step, b.index(1));
    SmallVector<Value> yielded = {b.apply(ElementwiseKind::Less, {following, count}), following};
    llvm::append_range(yielded, next.state);
    if (next.record)
      llvm::append_range(yielded, extendHistory(b, next.record));
    YieldOp::create(b, yielded);
  }

  if (next.record) {
    DimAttr none = b.fresh.createStatic("no steps", 0);
    steps = b.fresh.create("steps", {});
    operands.push_back(b.valueOf(none));
    operands.push_back(b.expandTo(b.like(next.record, 0), unite(none, dimsOf(next.record))));
    types.append({b.getType<DimType>(steps), withOuterDim(steps, next.record)});
  }
  auto loop = WhileOp::create(b, types, b.isPositive(count), operands, DenseI64ArrayAttr());
  loop.getRegion().push_back(block.release());
  state = loop.getResults().slice(1, initial.size());
  if (next.record) {
    b.recordBinder(loop.getResult(types.size() - 2));
    history = loop.getResults().back();
  }
}

} // namespace rf
