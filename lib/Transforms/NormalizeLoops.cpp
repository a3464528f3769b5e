//===- NormalizeLoops.cpp -------------------------------------------------===//
//
// 1. Each branch becomes two loops that run at most once.
// 2. A carried dim gets lengths over all its `per` dims, from before the loop and from the body.
// 3. Carried values that never change, or that nothing needs, are dropped.
//
//===----------------------------------------------------------------------===//
#include "rf/Analysis/Views.h"
#include "rf/IR/Blocks.h"
#include "rf/IR/ProgramPass.h"
#include "rf/Transforms/Passes.h"
#include "rf/Transforms/TensorBuilder.h"

namespace rf {
#define GEN_PASS_DEF_NORMALIZELOOPS
#include "rf/TransformsPasses.h.inc"

namespace {

/// The types of `values`, with a new tag for each dim among them.
SmallVector<Type> renew(TensorBuilder &b, ValueRange values) {
  DenseMap<DimAttr, DimAttr> tags;
  auto rename = [&](DimsRef dims) {
    return llvm::map_to_vector<6>(dims, [&](DimAttr dim) { return tags.lookup_or(dim, dim); });
  };
  for (Value value : llvm::make_filter_range(values, std::not_fn(isTensor)))
    tags[tagOf(value)] = b.fresh.like(tagOf(value), rename(tagOf(value).getPer()));
  return llvm::map_to_vector(values, [&](Value value) -> Type {
    if (isTensor(value))
      return TensorType::get(rename(dimsOf(value)), elementTypeOf(value));
    return DimType::get(b.getContext(), tags.at(tagOf(value)));
  });
}

/// Empty dims and zeros, for results that a branch is sure to replace.
SmallVector<Value> makePlaceholders(TensorBuilder &b, ValueRange results) {
  SmallVector<Value> values(results.size());
  for (auto [value, result] : llvm::zip_equal(values, results))
    if (!isTensor(result))
      value = b.valueOf(b.fresh.createStatic(tagOf(result).getName(), 0));
  for (auto [value, result] : llvm::zip_equal(values, results))
    if (isTensor(result))
      value = b.expandTo(b.like(result, 0), carryDims(dimsOf(result), results, values));
  return values;
}

void expandBranch(TensorBuilder &b, IfOp op) {
  b.moveTo(op);
  SmallVector<Value> values = makePlaceholders(b, op.getResults());
  Value never = b.constant(b.getBoolAttr(false)), condition = op.getCondition();
  for (Region *region : op.getRegions()) {
    bool isLast = region == &op.getOnFalse();
    if (isLast)
      condition = b.apply(ElementwiseKind::LogicalNot, condition);
    SmallVector<Type> types =
        isLast ? llvm::to_vector(op.getResultTypes()) : renew(b, op.getResults());
    auto loop = WhileOp::create(b, types, condition, values, DenseI64ArrayAttr());
    loop.getRegion().takeBody(*region);
    for (Type type : renew(b, op.getResults()))
      loop.getBody()->addArgument(type, op.getLoc());
    loop.getBody()->getTerminator()->insertOperands(0, never);
    values = loop.getResults();
  }
  llvm::for_each(llvm::make_filter_range(values, std::not_fn(isTensor)),
                 [&](Value dim) { b.recordBinder(dim); });
  op->replaceAllUsesWith(values);
  op.erase();
}

/// `user` is the loop or its terminator.
void broadcastLengths(TensorBuilder &b, ValueRange carried, Operation *user) {
  b.moveTo(user);
  SmallVector<Value> before = user->getOperands().drop_front(), after = before;
  auto relabel = [&](Value tensor, DimsRef dims) {
    Dims from, to;
    for (auto [old, now] :
         llvm::zip_equal(carryDims(dims, carried, before), carryDims(dims, carried, after)))
      if (llvm::is_contained(dimsOf(tensor), old)) {
        from.push_back(old);
        to.push_back(now);
      }
    return b.relabel(tensor, from, to, GatherBounds::InBounds);
  };
  for (auto [own, other] : llvm::zip_equal(carried, after)) {
    if (isTensor(own))
      continue;
    DimsRef parents = tagOf(own).getPer();
    if (Dims per = carryDims(parents, carried, after); DimsRef(per) != tagOf(other).getPer())
      other = b.bind(b.fresh.like(tagOf(other), per),
                     b.expandTo(relabel(b.size(tagOf(other)), parents), per));
  }
  for (auto [own, other] : llvm::zip_equal(carried, after))
    if (isTensor(own))
      other = relabel(other, dimsOf(own));
  user->setOperands(1, after.size(), after);
}

void forwardUnchanged(TensorBuilder &b, WhileOp loop) {
  b.moveTo(loop);
  ValueRange arguments = loop.getBody()->getArguments();
  for (auto [argument, initial, next, result] :
       llvm::zip_equal(arguments, loop.getInitial(), loop.getNext(), loop.getResults()))
    if (isTensor(argument) && isSameSet(dimsOf(argument), dimsOf(result)) &&
        llvm::is_contained({Value(argument), skipTransposes(initial)}, skipTransposes(next))) {
      b.replace(argument, initial);
      b.replace(result, initial);
    }
}

/// What results and assertions depend on. An argument and its result are needed together.
DenseSet<Value> findNeededValues(func::FuncOp function) {
  SetVector<Value> needed;
  auto needConditions = [&](WhileOp loop) {
    for (; loop; loop = loop->getParentOfType<WhileOp>())
      needed.insert_range(ArrayRef<Value>{loop.getCondition(), loop.getNextCondition()});
  };
  for (Operation *op : opsOf(function))
    if (isa<AssertOp, PauseOp, func::ReturnOp>(op)) {
      needed.insert_range(op->getOperands());
      needConditions(op->getParentOfType<WhileOp>());
    }

  for (size_t i = 0; i < needed.size(); ++i) {
    Value value = needed[i];
    if (auto loop = value.getDefiningOp<WhileOp>()) {
      needed.insert(loop.getBody()->getArgument(cast<OpResult>(value).getResultNumber()));
    } else if (Operation *op = value.getDefiningOp()) {
      needed.insert_range(op->getOperands());
      for (Region &region : op->getRegions())
        region.walk([&](Operation *inner) { needed.insert_range(inner->getOperands()); });
    } else if (WhileOp carrier = findCarrier(value)) {
      unsigned index = cast<BlockArgument>(value).getArgNumber();
      needConditions(carrier);
      needed.insert_range(ArrayRef<Value>{carrier.getInitial()[index], carrier.getNext()[index]});
      DimsRef dims = axesOf(value);
      for (Value other : carrier.getBody()->getArguments())
        if (!isTensor(other) && llvm::is_contained(dims, tagOf(other)))
          needed.insert(other);
    }
  }
  return {needed.begin(), needed.end()};
}

void dropUnneeded(func::FuncOp function) {
  DenseSet<Value> needed = findNeededValues(function);
  SmallVector<std::pair<WhileOp, BitVector>> loops;
  for (WhileOp loop : opsOf<WhileOp>(function)) {
    BitVector &dropped = loops.emplace_back(loop, BitVector(loop.getNumResults())).second;
    for (BlockArgument argument : llvm::reverse(loop.getBody()->getArguments()))
      if (!needed.contains(argument)) {
        dropped.set(argument.getArgNumber());
        loop->eraseOperand(argument.getArgNumber() + 1);
        loop.getBody()->getTerminator()->eraseOperand(argument.getArgNumber() + 1);
      }
  }
  // Going backward, whatever used a dropped value is gone by the time its loop comes up.
  IRRewriter rewriter(function);
  std::function<void(Block &)> sweep = [&](Block &block) {
    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
      auto loop = dyn_cast<WhileOp>(op);
      if (isOpTriviallyDead(&op)) {
        op.erase();
      } else if (loop) {
        const BitVector &dropped = llvm::find_if(llvm::reverse(loops), [&](auto &entry) {
                                     return entry.first == loop;
                                   })->second;
        sweep(*loop.getBody());
        loop.getBody()->eraseArguments(dropped);
        rewriter.eraseOpResults(loop, dropped);
      }
    }
  };
  sweep(function.front());
}

struct NormalizeLoops final : ProgramPass<impl::NormalizeLoopsBase<NormalizeLoops>> {
  void runOnProgram(func::FuncOp function) override {
    if (blocksOf(function).size() == 1)
      return;
    TensorBuilder branches(function);
    for (IfOp op : opsOf<IfOp>(function))
      expandBranch(branches, op);
    TensorBuilder b(function);
    for (WhileOp loop : opsOf<WhileOp>(function)) {
      broadcastLengths(b, loop.getBody()->getArguments(), loop);
      broadcastLengths(b, loop.getBody()->getArguments(), loop.getBody()->getTerminator());
      forwardUnchanged(b, loop);
    }
    dropUnneeded(function);
  }
};

} // namespace
} // namespace rf
