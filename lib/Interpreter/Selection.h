//===- Selection.h - The ops whose elements are found a list at a time ----===//
#pragma once

#include "rf/Interpreter/Interpreter.h"

namespace rf::interpreter {

/// Each of these adds the results of its op to the state.
void evaluate(State &state, SortOp op);
void evaluate(State &state, MaskedSelectOp op);
void evaluate(State &state, MaskedScatterOp op);

/// The most elements that the source lacks for some list of true positions.
int64_t countLacking(const State &state, MaskedScatterOp op);

} // namespace rf::interpreter
