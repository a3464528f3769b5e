//===- LoopBody.h - What the gradient of a loop has to know of its body ---===//
#pragma once

#include "Backward.h"

namespace rf {

/// Says for which sequences a step counts. The others have ended, and keep their state.
struct StepMask {
  bool operator==(const StepMask &) const = default;
  explicit operator bool() const { return static_cast<bool>(condition); }
  bool fits(Value tensor) const { return isSubset(dimsOf(condition), dimsOf(tensor)); }
  /// Whether `op` has results per sequence.
  bool covers(Operation *op) const;
  /// The mask of the sequences that count both for this one and for `outer`.
  StepMask within(TensorBuilder &b, const StepMask &outer) const;
  /// `tensor` with 0 for the sequences that have ended.
  Value apply(TensorBuilder &b, Value tensor) const;

  Value condition;
  bool marksActive = true;
};
using StepMasks = DenseMap<Operation *, StepMask>;

/// The ops of `body` whose results the uses that `count` ignore for the sequences that have ended.
StepMasks findStepMasks(Block &body, function_ref<bool(OpOperand &)> counts);

/// The tensors that get a gradient in `loop`: its arguments, those of its body, and those that the
/// body reads from before it.
SetVector<Value> findReached(const Backward &sweep, WhileOp loop);

/// Whether `use` is for one of the `reached` tensors.
bool leadsTo(OpOperand &use, const SetVector<Value> &reached);

/// The appends that make the next value of `argument`, if that is all that happens to it.
SmallVector<AppendOp> findAppends(BlockArgument argument);
/// The dim of the argument along which these go.
inline DimAttr grownDim(ArrayRef<AppendOp> appends) {
  return toDims(AppendOp(appends.front()).getAlong()).front();
}

/// Whether `argument` is the number of the step.
bool countsSteps(BlockArgument argument);

/// The value to record in place of computing `op` again, or null if it is cheap or large.
Value findRecordedProduct(MatmulOp op);

} // namespace rf
