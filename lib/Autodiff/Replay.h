//===- Replay.h - Builds a step of a loop again, from what it recorded ----===//
#pragma once

#include "LoopBody.h"
#include "Tape.h"

#include "mlir/IR/IRMapping.h"

namespace rf {

/// Copies the body of a loop into a backward loop, and has the loop record what that copy starts
/// from. A loop that runs at most once needs no records.
class Replay {
public:
  /// `reached` are the tensors that get a gradient.
  Replay(ViewBuilder &b, WhileOp loop, const SetVector<Value> &reached);

  /// The number of the last step, or null for a loop that runs at most once.
  Value lastStep();
  /// Copies the ops that are the same in all steps, and gives the copies.
  SmallVector<Operation *> copyInvariantOps();
  /// The same for the other ops, as they were in the step with the given number.
  SmallVector<Operation *> copyStep(Value number);
  /// Replaces the copies of the values that were recorded, once a sweep has gone through them.
  void useRecords();

  Value copyOf(Value value) const { return copies.lookupOrDefault(value); }
  /// Null for an op that has none.
  Operation *copyOf(Operation *op) const { return copies.lookupOrNull(op); }
  /// What dims of the body are called in its copy.
  Dims rename(DimsRef dims);
  bool isInvariant(Operation *op) const { return invariantOps.contains(op); }
  /// The appends by which an argument grows in place, so that its result holds all its values.
  ArrayRef<AppendOp> appendsTo(BlockArgument argument) const {
    return appends[argument.getArgNumber()];
  }

private:
  DimAttr renameOne(DimAttr dim);
  void renameIn(Operation *copy);
  Value inLoop(function_ref<Value()> build);
  Value readRecord(Value tensor);
  Value readGrown(BlockArgument argument, DimAttr dim);
  Value standFor(Value original, Value tensor);
  Value recall(BlockArgument argument);
  Value findKept(Value value);

  ViewBuilder &b;
  WhileOp loop;
  /// The body as it was before the records.
  SmallVector<BlockArgument> arguments;
  SmallVector<Operation *> ops;
  SmallVector<SmallVector<AppendOp>> appends;
  SetVector<Operation *> invariantOps;
  DenseSet<Value> products;
  StepMasks masks;

  Carrier carrier;
  std::optional<Tape> tape;
  Value step;
  DenseMap<DimAttr, DimAttr> newTags;
  IRMapping copies;
  SmallVector<std::pair<Value, Value>> shortcuts;
};

} // namespace rf
