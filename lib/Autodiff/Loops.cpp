//===- Loops.cpp - The gradient of a loop is a loop that runs backward ----===//
//
// 1. The forward loop records what it carries, and its costly products.
// 2. The backward loop reads the records of a step, computes the rest of that step again, and
//    sweeps back through it. It carries the gradients of the carried tensors, and sums those of the
//    tensors from before the loop.
// 3. A sweep after that loop goes through the ops that are the same in all steps.
//
// The records that turn out not to be read are left to --rf-normalize-loops.
//
//===----------------------------------------------------------------------===//
#include "Replay.h"
#include "StepBackward.h"
#include "rf/IR/Blocks.h"

namespace rf {

/// The gradient of the tail of `op`, if `gradient` has that of its result at the start of `dim`.
static Value gradientOfTail(ViewBuilder &b, AppendOp op, Value gradient, DimAttr dim) {
  Dims along = toDims(op.getAlong());
  Value position = b.end(along[0], dimsOf(op.getSource()), /*isUnmasked=*/false);
  if (along.size() > 1)
    position = b.plus(position, b.positions(along[1]));
  return b.gather(gradient, position, dim, GatherBounds::Unchecked);
}

void differentiate(Backward &sweep, AppendOp op) {
  Value gradient = sweep.gradientOf(op);
  DimAttr before = toDims(op.getAlong())[0], after = toDims(op.getInto())[0];
  sweep.add(op.getSource(), sweep.b.relabel(gradient, after, before, GatherBounds::Unchecked));
  sweep.add(op.getTail(), gradientOfTail(sweep.b, op, gradient, after));
}

namespace {

using Carried = Carrier::Carried;

class LoopGradient {
public:
  LoopGradient(Backward &outer, WhileOp loop, const SetVector<Value> &reached, StepMask outerMask)
      : b(outer.b), outer(outer), loop(loop), place(&*b.getInsertionPoint()), reached(reached),
        arguments(loop.getBody()->getArguments()), initial(loop.getInitial()), next(loop.getNext()),
        results(loop.getResults()), ownMasks(findStepMasks(*loop.getBody(), passesGradient())),
        outerMask(outerMask), replay(b, loop, reached) {
    for (BlockArgument argument : arguments)
      if (reached.contains(argument))
        (isHistory(argument) ? histories : states).push_back(argument);
  }

  LogicalResult run() {
    SmallVector<Value> outside =
        llvm::filter_to_vector(reached, [&](Value value) { return !isDefinedIn(value, loop); });
    SmallVector<Operation *> invariantOps = replay.copyInvariantOps();
    StepBackward last(b, invariantOps, outside, inheritMasks(invariantOps));
    if (failed(buildLoop(last)) || failed(last.run()))
      return failure();
    for (Value tensor : outside)
      if (Value gradient = last.gradientOf(tensor)) {
        // An infinite slope of such an op does not count if the loop has no steps.
        if (llvm::any_of(tensor.getUsers(), [&](Operation *op) { return replay.isInvariant(op); }))
          gradient = b.where(loop.getCondition(), gradient, b.like(gradient, 0));
        outer.add(tensor, gradient);
      }
    return success();
  }

private:
  std::function<bool(OpOperand &)> passesGradient() const {
    return [this](OpOperand &use) { return leadsTo(use, reached); };
  }

  /// Whether the gradient of `argument` is always the start of that of its result.
  bool isHistory(BlockArgument argument) {
    if (replay.appendsTo(argument).empty())
      return false;
    Value value = next[argument.getArgNumber()];
    while (llvm::count_if(value.getUses(), passesGradient()) == 1) {
      if (value == argument)
        return true;
      value = value.getDefiningOp()->getOperand(0);
    }
    return false;
  }

  /// What stands for the dims of arguments where the carried values are `others`.
  Dims under(DimsRef dims, ValueRange others) const {
    return carryDims(dims, ArrayRef<BlockArgument>(arguments), others);
  }

  StepMasks inheritMasks(ArrayRef<Operation *> copies) const {
    StepMasks masks;
    for (Operation *copy : copies)
      if (outerMask && outerMask.covers(copy))
        masks[copy] = outerMask;
    return masks;
  }

  /// The masks of the `copies` of a step.
  StepMasks findMasks(ArrayRef<Operation *> copies) {
    StepMasks masks = inheritMasks(copies);
    DenseMap<std::pair<Value, unsigned>, StepMask> joined;
    for (Operation &op : *loop.getBody()) {
      StepMask mask = ownMasks.lookup(&op);
      Operation *copy = replay.copyOf(&op);
      if (!mask || !copy || replay.isInvariant(&op))
        continue;
      mask.condition = replay.copyOf(mask.condition);
      if (masks.contains(copy)) {
        StepMask &both = joined[{mask.condition, mask.marksActive}];
        mask = both = both ? both : mask.within(b, outerMask);
      }
      masks[copy] = mask;
    }
    return masks;
  }

  /// Starts a loop of as many steps as the forward one, and goes on in its body.
  Carrier startLoop() {
    Value last = replay.lastStep();
    auto back =
        WhileOp::create(b, TypeRange(), loop.getCondition(), ValueRange(), DenseI64ArrayAttr());
    b.setInsertionPointToStart(&back.getRegion().emplaceBlock());
    b.setInsertionPoint(YieldOp::create(b, ValueRange{b.constant(b.getBoolAttr(false))}));
    Carrier backward(b, back);
    if (last) {
      Carried counter = backward.carry(last, last.getType());
      step = counter.argument;
      backward.setNext(counter, b.minus(step, b.index(1)));
      backward.yield()->setOperand(0, b.isPositive(step));
    }
    return backward;
  }

  /// Has `backward` carry the forward dims and the gradient of each state, from the results on.
  SmallVector<Carried> carryGradients(Carrier &backward) {
    SmallVector<Value> inside(arguments.begin(), arguments.end());
    for (BlockArgument dim : llvm::make_filter_range(arguments, std::not_fn(isTensor))) {
      DimAttr tag = b.fresh.like(tagOf(dim), under(axesOf(dim), inside));
      Carried carried = backward.carry(results[dim.getArgNumber()], b.getType<DimType>(tag));
      backward.setNext(carried, replay.copyOf(dim));
      inside[dim.getArgNumber()] = carried.argument;
    }
    return llvm::map_to_vector(states, [&](BlockArgument state) {
      Dims dims = under(dimsOf(state), inside);
      if (Value gradient = outer.gradientOf(results[state.getArgNumber()]))
        return backward.carry(gradient, TensorType::get(dims, elementTypeOf(state)));
      return backward.carryZeros(under(dimsOf(state), results), dims, elementTypeOf(state));
    });
  }

  /// Gives `sweep` the gradients of what the step passes on.
  void seed(Backward &sweep, ArrayRef<Carried> gradients) {
    for (auto [state, gradient] : llvm::zip_equal(states, gradients))
      sweep.add(replay.copyOf(next[state.getArgNumber()]),
                b.relabel(gradient.argument, dimsOf(gradient.argument),
                          replay.rename(under(dimsOf(state), next)), GatherBounds::Unchecked));
    for (BlockArgument history : histories) {
      Value whole = outer.gradientOf(results[history.getArgNumber()]);
      DimAttr dim = under(grownDim(replay.appendsTo(history)), results).front();
      for (Operation *original : replay.appendsTo(history)) {
        auto append = cast<AppendOp>(replay.copyOf(original));
        sweep.add(append.getTail(), gradientOfTail(b, append, whole, dim));
      }
    }
  }

  /// Has `backward` sum the gradients of `invariants`, which `last` gets after it.
  void sumOverSteps(Carrier &backward, Backward &sweep, ValueRange invariants, Backward &last) {
    for (Value tensor : invariants)
      if (Value term = sweep.gradientOf(tensor)) {
        term = sweep.widen(term);
        Carried sum = backward.carryZeros(dimsOf(tensor), dimsOf(tensor), elementTypeOf(term));
        backward.setNext(sum, step ? b.add(sum.argument, term) : term);
        OpBuilder::InsertionGuard guard(b);
        b.setInsertionPoint(place);
        last.add(tensor, sum.result);
      }
  }

  /// `dims` are those of `gradient` that stand for the dims of `argument`.
  void addToInitial(BlockArgument argument, Value gradient, DimsRef dims) {
    outer.add(initial[argument.getArgNumber()],
              b.relabel(gradient, dims, under(dimsOf(argument), initial), GatherBounds::Unchecked));
  }

  /// `last` gets the gradients of what is the same in all steps.
  LogicalResult buildLoop(Backward &last) {
    Carrier backward = startLoop();
    SmallVector<Operation *> ops = replay.copyStep(step);
    SmallVector<Value> invariants;
    for (Value value : reached)
      if (!isDefinedIn(value, loop) || replay.isInvariant(value.getDefiningOp()))
        invariants.push_back(replay.copyOf(value));
    SmallVector<Value> sources = invariants;
    for (BlockArgument state : states)
      sources.push_back(replay.copyOf(state));

    std::optional<Tape> tape;
    std::optional<StepBackward::Afterward> afterward;
    if (step)
      afterward.emplace(tape.emplace(backward), last, place, step);
    StepBackward sweep(b, ops, sources, findMasks(ops), afterward ? &*afterward : nullptr);
    SmallVector<Carried> gradients = carryGradients(backward);
    seed(sweep, gradients);
    if (failed(sweep.run()))
      return failure();
    for (auto [state, carried] : llvm::zip_equal(states, gradients)) {
      Value copy = replay.copyOf(state), gradient = sweep.gradientOf(copy);
      backward.setNext(carried, gradient ? gradient : b.expandTo(b.like(copy, 0), dimsOf(copy)));
    }
    sumOverSteps(backward, sweep, invariants, last);
    replay.useRecords();

    b.setInsertionPoint(place);
    for (auto [state, carried] : llvm::zip_equal(states, gradients))
      addToInitial(state, carried.result, dimsOf(carried.result));
    for (BlockArgument history : histories)
      addToInitial(history, outer.gradientOf(results[history.getArgNumber()]),
                   under(dimsOf(history), results));
    return success();
  }

  ViewBuilder &b;
  Backward &outer;
  WhileOp loop;
  /// The op before which the outer sweep builds.
  Operation *place;
  const SetVector<Value> &reached;
  /// The forward loop as it was before the records.
  SmallVector<BlockArgument> arguments;
  SmallVector<Value> initial, next, results;
  StepMasks ownMasks;
  StepMask outerMask;
  Replay replay;
  /// The arguments with a gradient, which is carried for the states alone.
  SmallVector<BlockArgument> states, histories;
  /// In the backward body, the number of the forward step. Null if there is at most one.
  Value step;
};

} // namespace

LogicalResult differentiate(Backward &sweep, WhileOp op, const StepMask &mask) {
  // A record adds a dim, and a scatter of records another.
  constexpr unsigned kMostDims = kMaxRank - 2;
  SetVector<Value> reached = findReached(sweep, op), recorded = reached;
  recorded.insert_range(op.getBody()->getArguments());
  for (Value value : recorded)
    if (axesOf(value).size() > kMostDims)
      return emitError(op.getLoc())
             << "cannot differentiate a loop with a tensor over " << describe(axesOf(value))
             << ": the limit is " << kMostDims << " dims";
  return LoopGradient(sweep, op, reached, mask).run();
}

LogicalResult differentiate(Backward &sweep, WhileOp op) { return differentiate(sweep, op, {}); }

} // namespace rf
