//===- StepBackward.h - The sweep back through one step of a loop ---------===//
#pragma once

#include "LoopBody.h"
#include "Tape.h"

namespace rf {

/// A sweep in the body of a backward loop. Sequences that have ended add nothing, even where their
/// slopes are not finite, and work that is cheaper for all steps at once waits for the loop's end.
class StepBackward final : public Backward {
public:
  /// What the work after the loop needs. A loop that runs once leaves none.
  struct Afterward {
    Tape &tape;
    /// Gets the gradients of tensors from before the loop, which are built at `place`.
    Backward &sweep;
    Operation *place;
    /// The number of the forward step, which counts down to 0.
    Value step;
  };

  StepBackward(ViewBuilder &b, ArrayRef<Operation *> ops, ValueRange sources, StepMasks masks,
               const Afterward *afterward = nullptr)
      : Backward(b, ops, sources), masks(std::move(masks)), afterward(afterward) {}

  void add(Value tensor, Value term) override;

private:
  LogicalResult visit(Operation *op) override;
  /// Each of these says whether it has done all the work.
  bool takeOver(GatherOp op);
  bool takeOver(MatmulOp op);

  bool canWait(Value tensor) const;
  bool isStep(Value index) const;
  /// The dim up to whose lengths the current op counts, or null.
  DimAttr findFrames() const;
  /// Masks `tensor` as the current op is masked, if it has the dims.
  Value masked(Value tensor);
  /// The record of forward step `i` at each position `i` along `frames`.
  Value spread(const Tape::Record &record, DimAttr frames);

  StepMasks masks;
  const Afterward *afterward;
  /// The mask of the op that is being visited, and an operand whose gradient is taken care of.
  StepMask mask;
  Value settled;
  DenseMap<std::tuple<Value, Value, unsigned>, Value> maskedTensors;
};

/// For a loop in a step, in which the sequences that `mask` leaves out add nothing either.
LogicalResult differentiate(Backward &sweep, WhileOp op, const StepMask &mask);

} // namespace rf
