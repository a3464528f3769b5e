//===- CountedLoop.h - Builds an rf.while with a known number of steps ----===//
#pragma once

#include "rf/Transforms/ViewBuilder.h"

namespace rf {

/// A loop over sequences, of which each takes part in as many steps as it is long.
class CountedLoop {
public:
  struct Step {
    SmallVector<Value> state;
    /// What the step adds to the history, if the loop keeps one.
    Value record = {};
  };
  /// Gets the number of the step, as `i64`, and the state before it.
  using Body = function_ref<Step(Value step, ValueRange state)>;

  /// Runs `count` steps, none if that is negative. A sequence keeps its state, and records 0, from
  /// the step on that is its entry in `lengths`. Without these, all sequences take all steps.
  CountedLoop(ViewBuilder &b, Value count, Value lengths, ValueRange initial, Body body);

  /// The state after the last step.
  SmallVector<Value> state;
  /// The records of all steps, along `steps`.
  Value history;
  DimAttr steps;
};

} // namespace rf
