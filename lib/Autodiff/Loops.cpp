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
#include "StepBackward.h"

#include "rf/Analysis/Loops.h"
#include "rf/Analysis/Views.h"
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

DimsRef axesOf(Value value) { return isTensor(value) ? dimsOf(value) : tagOf(value).getPer(); }

/// Calls `visit` on the dynamic dims that `op` and its bodies bind.
void forEachBoundDim(Operation *op, function_ref<void(Value)> visit) {
  op->walk([&](Operation *inner) {
    SmallVector<Value> values(inner->getResults());
    if (auto loop = dyn_cast<WhileOp>(inner))
      llvm::append_range(values, loop.getBody()->getArguments());
    for (Value value : values)
      if (!isTensor(value) && !tagOf(value).isStatic())
        visit(value);
  });
}

/// Whether `op` can run before its loop, if its operands are known there.
bool isMovable(Operation *op) {
  return op->getNumRegions() == 0 && op->getNumResults() > 0 && !isa<ScaledGradientOp>(op) &&
         (isa<StaticDimOp>(op) || llvm::all_of(op->getResults(), isTensor));
}

/// Moves gathers and their indices out of the loops and branches in `op`. The gradient of
/// `inputs[step]` would else be as large as all inputs in each step.
void hoistGathers(Operation *op) {
  op->walk([](WhileOp loop) {
    for (Operation &inner : llvm::make_early_inc_range(loop.getBody()->without_terminator())) {
      auto varies = [&](Value operand) { return isDefinedIn(operand, loop); };
      auto holdsFloats = [](Value value) {
        return isTensor(value) && isFloat(elementTypeOf(value));
      };
      if (isMovable(&inner) && llvm::none_of(inner.getOperands(), varies) &&
          (isa<GatherOp, TransposeOp>(inner) || llvm::none_of(inner.getOperands(), holdsFloats)))
        inner.moveBefore(loop);
    }
  });
}

class LoopGradient {
public:
  LoopGradient(Backward &outer, WhileOp loop)
      : b(outer.b), outer(outer), loop(loop), place(&*b.getInsertionPoint()),
        arguments(loop.getBody()->getArguments()), initial(loop.getInitial()), next(loop.getNext()),
        results(loop.getResults()), reached(findReached(outer, loop)), forward(b, loop) {}

  LogicalResult run() {
    if (failed(checkRanks()))
      return failure();
    analyze();
    Carrier backward = startBackwardLoop();
    copyInvariantOps(backward.loop);
    b.setInsertionPoint(backward.yield());
    llvm::for_each(arguments, [&](BlockArgument argument) { restore(argument); });
    copyStep();

    auto isOutside = [&](Value value) { return !isDefinedIn(value, loop); };
    SmallVector<Value> outside = llvm::filter_to_vector(reached, isOutside);
    Backward last(b, invariantCopies, outside);
    if (failed(sweepStep(backward, last)) || failed(last.run()))
      return failure();
    for (Value tensor : outside)
      if (Value gradient = last.gradientOf(tensor))
        outer.add(tensor, isReadByInvariantOp(tensor)
                              ? b.where(loop.getCondition(), gradient, b.like(gradient, 0))
                              : gradient);
    return success();
  }

private:
  LogicalResult checkRanks() {
    // A record adds a dim, and a scatter of records another.
    SetVector<Value> recorded = reached;
    recorded.insert_range(arguments);
    for (Value tensor : recorded)
      if (axesOf(tensor).size() + 2 > kMaxRank)
        return emitError(loop.getLoc())
               << "cannot differentiate a loop with a tensor over " << describe(axesOf(tensor))
               << ": the limit is " << kMaxRank - 2 << " dims";
    return success();
  }

  bool passesGradient(OpOperand &use) {
    Operation *user = loop.getBody()->findAncestorOpInBlock(*use.getOwner());
    if (isa<YieldOp>(user))
      return use.getOperandNumber() > 0 && reached.contains(arguments[use.getOperandNumber() - 1]);
    return llvm::any_of(user->getResults(), [&](Value result) { return reached.contains(result); });
  }

  /// Whether the gradient of `argument` is always the start of that of its result.
  bool isHistory(BlockArgument argument) {
    if (!tape || findAppends(argument).empty())
      return false;
    for (Value value = next[argument.getArgNumber()];;
         value = value.getDefiningOp()->getOperand(0)) {
      if (llvm::count_if(value.getUses(), [&](OpOperand &use) { return passesGradient(use); }) > 1)
        return false;
      if (value == argument)
        return true;
    }
  }

  /// Looks at the body before the records add to it.
  void analyze() {
    Block &body = *loop.getBody();
    llvm::append_range(ops, llvm::make_pointer_range(body.without_terminator()));
    for (Value argument : arguments)
      if (!isTensor(argument))
        newTags[tagOf(argument)] = {};
    for (Operation *op : ops)
      forEachBoundDim(op, [&](Value dim) { newTags[tagOf(dim)] = {}; });
    gradientMasks = findStepMasks(body, [&](OpOperand &use) { return passesGradient(use); });
    if (runsOnce(loop))
      return;

    valueMasks = findStepMasks(body, [](OpOperand &) { return true; });
    tape.emplace(forward);
    for (Operation *op : ops) {
      auto isKnown = [&](Value operand) {
        return !isDefinedIn(operand, loop) || invariantOps.contains(operand.getDefiningOp());
      };
      if (isMovable(op) && llvm::all_of(op->getOperands(), isKnown))
        invariantOps.insert(op);
      else if (auto matmul = dyn_cast<MatmulOp>(op); matmul && reached.contains(matmul))
        if (Value product = findRecordedProduct(matmul))
          products.insert(product);
    }
    for (BlockArgument argument : arguments) {
      appends.push_back(findAppends(argument));
      if (isHistory(argument))
        histories.insert(argument);
    }
  }

  /// Such an op may have no finite slope, which does not count if the loop has no steps.
  bool isReadByInvariantOp(Value tensor) const {
    return llvm::any_of(tensor.getUsers(),
                        [&](Operation *user) { return invariantOps.contains(user); });
  }

  /// What a dim of the forward body is called in the backward one.
  DimAttr rename(DimAttr dim) {
    if (newTags.contains(dim) && !newTags[dim]) {
      DimAttr tag = b.fresh.like(dim, renameAll(dim.getPer()));
      newTags[dim] = tag;
    }
    return newTags.lookup_or(dim, dim);
  }
  Dims renameAll(DimsRef dims) {
    return llvm::map_to_vector<6>(dims, [&](DimAttr dim) { return rename(dim); });
  }
  /// What stands for the dims of arguments where the carried values are `others`.
  Dims under(DimsRef dims, ValueRange others) const {
    return carryDims(dims, ArrayRef<BlockArgument>(arguments), others);
  }

  Carrier startBackwardLoop() {
    Value last = tape ? b.minus(b.extent(tape->steps()), b.index(1)) : Value();
    auto back =
        WhileOp::create(b, TypeRange(), loop.getCondition(), ValueRange(), DenseI64ArrayAttr());
    b.setInsertionPointToStart(&back.getRegion().emplaceBlock());
    b.setInsertionPoint(YieldOp::create(b, ValueRange{b.constant(b.getBoolAttr(false))}));
    Carrier backward(b, back);
    if (tape) {
      Carrier::Carried counter = backward.carry(last, last.getType());
      step = counter.argument;
      backward.setNext(counter, b.minus(step, b.index(1)));
      backward.yield()->setOperand(0, b.isPositive(step));
    }
    return backward;
  }

  void copyInvariantOps(WhileOp back) {
    b.setInsertionPoint(back);
    for (Operation *op : invariantOps)
      invariantCopies.push_back(b.clone(*op, copies));
  }

  Value replay(Value recorded) {
    Tape::Record record = tape->record(recorded);
    return tape->read(record, step, renameAll(record.changing));
  }

  /// A new value with the elements of `tensor`, and the type of the copy of `original`.
  Value standFor(Value original, Value tensor) {
    auto copy = TransposeOp::create(b, original.getType(), tensor);
    replaceDims(copy, [&](DimAttr dim) { return rename(dim); });
    return copy;
  }

  /// What the growing `argument` holds up to the end of `dim`, out of its last value.
  Value readGrown(BlockArgument argument, DimAttr dim) {
    DimAttr grown = toDims(appends[argument.getArgNumber()].front().getAlong())[0];
    return b.relabel(results[argument.getArgNumber()], under(grown, results), rename(dim),
                     GatherBounds::InBounds);
  }

  /// The tensor or the lengths that `argument` had in the step.
  Value recall(BlockArgument argument) {
    unsigned index = argument.getArgNumber();
    if (!tape) {
      Value first = isTensor(argument) ? initial[index] : b.size(tagOf(initial[index]));
      return b.relabel(first, under(axesOf(argument), initial), renameAll(axesOf(argument)),
                       GatherBounds::InBounds);
    }
    if (!isTensor(argument))
      return replay(inForwardBody([&] { return b.size(tagOf(argument)); }));
    if (!appends[index].empty())
      return readGrown(argument, toDims(appends[index].front().getAlong())[0]);
    return countsSteps(argument) ? b.cast(step, elementTypeOf(argument)) : replay(argument);
  }

  Value inForwardBody(function_ref<Value()> build) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(forward.yield());
    return build();
  }

  void restore(BlockArgument argument) {
    Value value = recall(argument);
    copies.map(argument, isTensor(argument) ? standFor(argument, value)
                                            : b.bind(rename(tagOf(argument)), value));
  }

  /// What the forward loop has kept of a value of its body, or null.
  Value findKept(Value value) {
    if (products.contains(value)) {
      // The mask lets the forward loop go on skipping the sequences that have ended.
      StepMask mask = valueMasks.lookup(value.getDefiningOp());
      return replay(mask ? inForwardBody([&] { return mask.apply(b, value); }) : value);
    }
    if (auto append = value.getDefiningOp<AppendOp>())
      for (auto [argument, chain] : llvm::zip(arguments, appends))
        if (llvm::is_contained(chain, append))
          return readGrown(argument, toDims(append.getInto())[0]);
    return {};
  }

  void copyStep() {
    for (Operation *op : ops) {
      if (isa<AssertOp>(op) || invariantOps.contains(op))
        continue;
      Operation *copy = b.clone(*op, copies), *before = copy->getPrevNode();
      replaceDims(copy, [&](DimAttr dim) { return rename(dim); });
      forEachBoundDim(copy, [&](Value dim) { b.recordBinder(dim); });
      copy->walk([](AssertOp check) { check.erase(); });
      hoistGathers(copy);
      for (Operation *added = before; added != copy;)
        stepCopies.push_back(added = added->getNextNode());
      if (op->getNumResults() == 1)
        if (Value kept = findKept(op->getResult(0)))
          shortcuts.emplace_back(copy->getResult(0), standFor(op->getResult(0), kept));
    }
  }

  StepMasks copyMasks() const {
    StepMasks masks;
    for (auto [op, mask] : gradientMasks)
      if (Operation *copy = copies.lookupOrNull(op); copy && !invariantOps.contains(op))
        masks[copy] = {copies.lookupOrDefault(mask.condition), mask.marksActive};
    return masks;
  }

  /// Has `backward` carry the dims and the gradients of the arguments, from the results on.
  SmallVector<Carrier::Carried> carryGradients(Carrier &backward) {
    SmallVector<Carrier::Carried> carried(arguments.size());
    SmallVector<Value> inside(arguments.begin(), arguments.end());
    for (auto [own, value, argument, result] :
         llvm::zip_equal(carried, inside, arguments, results)) {
      if (isTensor(argument))
        continue;
      DimAttr tag = b.fresh.like(tagOf(argument), under(axesOf(argument), inside));
      own = backward.carry(result, b.getType<DimType>(tag));
      backward.setNext(own, copies.lookup(argument));
      value = own.argument;
    }
    for (auto [own, argument, result] : llvm::zip_equal(carried, arguments, results)) {
      if (!reached.contains(argument) || histories.contains(argument))
        continue;
      Dims dims = under(dimsOf(argument), inside);
      Value gradient = outer.gradientOf(result);
      own = gradient ? backward.carry(gradient, TensorType::get(dims, elementTypeOf(argument)))
                     : backward.carryZeros(under(dimsOf(argument), results), dims,
                                           elementTypeOf(argument));
    }
    return carried;
  }

  void seed(Backward &sweep, BlockArgument argument, const Carrier::Carried &carried) {
    unsigned index = argument.getArgNumber();
    if (carried.argument) {
      Value gradient = b.relabel(carried.argument, dimsOf(carried.argument),
                                 renameAll(under(dimsOf(argument), next)), GatherBounds::Unchecked);
      return sweep.add(copies.lookupOrDefault(next[index]), gradient);
    }
    DimAttr grown = under(toDims(appends[index].front().getAlong())[0], results)[0];
    for (AppendOp original : appends[index]) {
      auto append = cast<AppendOp>(copies.lookup(original.getOperation()));
      sweep.add(append.getTail(),
                gradientOfTail(b, append, outer.gradientOf(results[index]), grown));
    }
  }

  /// Fills the backward loop, and goes on after it. `last` gets the gradients of what is the same
  /// in all steps.
  LogicalResult sweepStep(Carrier &backward, Backward &last) {
    SmallVector<Value> sources, invariants;
    for (Value value : reached) {
      bool isInvariant = !isDefinedIn(value, loop) || invariantOps.contains(value.getDefiningOp());
      if (isInvariant || findCarrier(value) == loop)
        sources.push_back(copies.lookupOrDefault(value));
      if (isInvariant)
        invariants.push_back(sources.back());
    }
    std::optional<Tape> backwardTape;
    std::optional<StepBackward::Afterward> afterward;
    if (tape)
      afterward.emplace(backwardTape.emplace(backward), last, place, step);
    StepBackward sweep(b, stepCopies, sources, copyMasks(), afterward ? &*afterward : nullptr);

    SmallVector<Carrier::Carried> carried = carryGradients(backward);
    auto isReached = [&](BlockArgument argument) { return reached.contains(argument); };
    for (BlockArgument argument : llvm::make_filter_range(arguments, isReached))
      seed(sweep, argument, carried[argument.getArgNumber()]);
    if (failed(sweep.run()))
      return failure();

    for (BlockArgument argument : llvm::make_filter_range(arguments, isReached))
      if (const Carrier::Carried &own = carried[argument.getArgNumber()]; own.argument) {
        Value copy = copies.lookup(argument), gradient = sweep.gradientOf(copy);
        backward.setNext(own, gradient ? gradient : b.expandTo(b.like(copy, 0), dimsOf(copy)));
      }
    SmallVector<std::pair<Value, Value>> sums;
    for (Value tensor : invariants)
      if (Value term = sweep.gradientOf(tensor)) {
        term = sweep.widen(term);
        Carrier::Carried sum =
            backward.carryZeros(dimsOf(tensor), dimsOf(tensor), elementTypeOf(term));
        backward.setNext(sum, tape ? b.add(sum.argument, term) : term);
        sums.emplace_back(tensor, sum.result);
      }
    for (auto [copy, kept] : shortcuts)
      copy.replaceAllUsesWith(kept);

    b.setInsertionPoint(place);
    for (auto [tensor, sum] : sums)
      last.add(tensor, sum);
    for (BlockArgument argument : llvm::make_filter_range(arguments, isReached))
      addToInitial(argument, carried[argument.getArgNumber()]);
    return success();
  }

  void addToInitial(BlockArgument argument, const Carrier::Carried &carried) {
    unsigned index = argument.getArgNumber();
    Value gradient = carried.result ? carried.result : outer.gradientOf(results[index]);
    Dims dims = carried.result ? Dims(dimsOf(gradient)) : under(dimsOf(argument), results);
    outer.add(initial[index],
              b.relabel(gradient, dims, under(dimsOf(argument), initial), GatherBounds::Unchecked));
  }

  ViewBuilder &b;
  Backward &outer;
  WhileOp loop;
  /// The op before which the outer sweep builds.
  Operation *place;
  /// The forward loop as it was.
  SmallVector<BlockArgument> arguments;
  SmallVector<Value> initial, next, results;
  SmallVector<Operation *> ops;

  SetVector<Value> reached;
  StepMasks gradientMasks, valueMasks;
  SetVector<Operation *> invariantOps;
  DenseSet<Value> products, histories;
  /// For each argument, the appends by which it grows in place.
  SmallVector<SmallVector<AppendOp>> appends;

  Carrier forward;
  /// A loop that runs at most once has none.
  std::optional<Tape> tape;
  /// In the backward body, the number of the forward step.
  Value step;
  DenseMap<DimAttr, DimAttr> newTags;
  IRMapping copies;
  SmallVector<Operation *> invariantCopies, stepCopies;
  /// Copies that the sweep goes through, and what replaces them after it.
  SmallVector<std::pair<Value, Value>> shortcuts;
};

} // namespace

LogicalResult differentiate(Backward &sweep, WhileOp op) { return LoopGradient(sweep, op).run(); }

} // namespace rf
