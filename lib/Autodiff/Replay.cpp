#include "Replay.h"

#include "rf/Analysis/Loops.h"
#include "rf/IR/Blocks.h"

namespace rf {

/// Calls `visit` on the dynamic dims that `op` and its bodies bind.
static void forEachBoundDim(Operation *op, function_ref<void(Value)> visit) {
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
static bool isMovable(Operation *op) {
  return op->getNumRegions() == 0 && op->getNumResults() > 0 && !isa<ScaledGradientOp>(op) &&
         (isa<StaticDimOp>(op) || llvm::all_of(op->getResults(), isTensor));
}

static bool holdsFloats(Value value) { return isTensor(value) && isFloat(elementTypeOf(value)); }

/// Moves gathers and their indices out of the loops and branches in `op`. The gradient of
/// `inputs[step]` would else be as large as all inputs in each step.
static void hoistGathers(Operation *op) {
  op->walk([](WhileOp loop) {
    auto varies = [&](Value operand) { return isDefinedIn(operand, loop); };
    for (Operation &inner : llvm::make_early_inc_range(loop.getBody()->without_terminator()))
      if (isMovable(&inner) && llvm::none_of(inner.getOperands(), varies) &&
          (isa<GatherOp, TransposeOp>(inner) || llvm::none_of(inner.getOperands(), holdsFloats)))
        inner.moveBefore(loop);
  });
}

Replay::Replay(ViewBuilder &b, WhileOp loop, const SetVector<Value> &reached)
    : b(b), loop(loop), arguments(loop.getBody()->getArguments()),
      ops(llvm::make_pointer_range(loop.getBody()->without_terminator())),
      appends(arguments.size()), carrier(b, loop) {
  forEachBoundDim(loop, [&](Value dim) {
    if (isDefinedIn(dim, loop))
      newTags[tagOf(dim)] = {};
  });
  if (runsOnce(loop))
    return;

  auto isKnown = [&](Value operand) {
    return !isDefinedIn(operand, loop) || isInvariant(operand.getDefiningOp());
  };
  for (Operation *op : ops)
    if (isMovable(op) && llvm::all_of(op->getOperands(), isKnown))
      invariantOps.insert(op);
    else if (auto matmul = dyn_cast<MatmulOp>(op); matmul && reached.contains(matmul))
      if (Value product = findRecordedProduct(matmul))
        products.insert(product);
  appends = llvm::map_to_vector(arguments, findAppends);
  masks = findStepMasks(*loop.getBody(), [](OpOperand &) { return true; });
  tape.emplace(carrier);
}

Value Replay::lastStep() { return tape ? b.minus(b.extent(tape->steps()), b.index(1)) : Value(); }

DimAttr Replay::renameOne(DimAttr dim) {
  if (newTags.contains(dim) && !newTags[dim]) {
    DimAttr tag = b.fresh.like(dim, rename(dim.getPer()));
    newTags[dim] = tag;
  }
  return newTags.lookup_or(dim, dim);
}

Dims Replay::rename(DimsRef dims) {
  return llvm::map_to_vector<6>(dims, [&](DimAttr dim) { return renameOne(dim); });
}

void Replay::renameIn(Operation *copy) {
  replaceDims(copy, [&](DimAttr dim) { return renameOne(dim); });
  forEachBoundDim(copy, [&](Value dim) { b.recordBinder(dim); });
}

SmallVector<Operation *> Replay::copyInvariantOps() {
  return llvm::map_to_vector(invariantOps, [&](Operation *op) { return b.clone(*op, copies); });
}

/// Builds at the end of the original body.
Value Replay::inLoop(function_ref<Value()> build) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(carrier.yield());
  return build();
}

Value Replay::readRecord(Value tensor) {
  assert(tape);
  Tape::Record record = tape->record(tensor);
  return tape->read(record, step, rename(record.changing));
}

/// What the growing `argument` holds up to the end of `dim`.
Value Replay::readGrown(BlockArgument argument, DimAttr dim) {
  return b.relabel(loop.getResult(argument.getArgNumber()),
                   carrier.resultDims(grownDim(appendsTo(argument))), renameOne(dim),
                   GatherBounds::InBounds);
}

/// A new value with the elements of `tensor`, and the type of the copy of `original`.
Value Replay::standFor(Value original, Value tensor) {
  auto copy = TransposeOp::create(b, original.getType(), tensor);
  renameIn(copy);
  return copy;
}

/// The tensor or the lengths that `argument` had in the step.
Value Replay::recall(BlockArgument argument) {
  if (!tape) {
    Value initial = loop.getInitial()[argument.getArgNumber()];
    DimsRef axes = axesOf(argument);
    return b.relabel(isTensor(initial) ? initial : b.size(tagOf(initial)),
                     carryDims(axes, loop.getBody()->getArguments(), loop.getInitial()),
                     rename(axes), GatherBounds::InBounds);
  }
  if (!isTensor(argument))
    return readRecord(inLoop([&] { return b.size(tagOf(argument)); }));
  if (!appendsTo(argument).empty())
    return readGrown(argument, grownDim(appendsTo(argument)));
  return countsSteps(argument) ? b.cast(step, elementTypeOf(argument)) : readRecord(argument);
}

/// What the loop has kept of a value of its body, or null.
Value Replay::findKept(Value value) {
  if (products.contains(value)) {
    // The mask lets the loop go on skipping the sequences that have ended.
    StepMask mask = masks.lookup(value.getDefiningOp());
    bool isMasked = mask && !dimsOf(mask.condition).empty();
    return readRecord(isMasked ? inLoop([&] { return mask.apply(b, value); }) : value);
  }
  if (auto append = value.getDefiningOp<AppendOp>())
    for (BlockArgument argument : arguments)
      if (llvm::is_contained(appendsTo(argument), append))
        return readGrown(argument, toDims(append.getInto()).front());
  return {};
}

SmallVector<Operation *> Replay::copyStep(Value number) {
  step = number;
  for (BlockArgument argument : arguments) {
    Value value = recall(argument);
    copies.map(argument, isTensor(argument) ? standFor(argument, value)
                                            : b.bind(renameOne(tagOf(argument)), value));
  }
  SmallVector<Operation *> all;
  for (Operation *op : ops) {
    if (isa<AssertOp>(op) || isInvariant(op))
      continue;
    Operation *before = b.getInsertionPoint()->getPrevNode(), *copy = b.clone(*op, copies);
    renameIn(copy);
    copy->walk([](AssertOp check) { check.erase(); });
    hoistGathers(copy);
    while (before != copy)
      all.push_back(before = before->getNextNode());
    if (op->getNumResults() == 1)
      if (Value kept = findKept(op->getResult(0)))
        shortcuts.emplace_back(copy->getResult(0), standFor(op->getResult(0), kept));
  }
  return all;
}

void Replay::useRecords() {
  for (auto [copy, kept] : shortcuts)
    copy.replaceAllUsesWith(kept);
}

} // namespace rf
