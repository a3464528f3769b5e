//===- Sequences.h - The ops that go through sequences step by step -------===//
#pragma once

#include "Scalars.h"

namespace rf::interpreter {

/// These give the results of their op, before they are rounded.
std::array<Tensor, 3> runLstm(const State &state, LstmOp op);
Tensor align(const State &state, CtcLossOp op, function_ref<void(int64_t)> onBadTarget);
Tensor align(const State &state, CtcBestPathOp op, function_ref<void(int64_t)> onBadTarget);
Scalar elementAt(const State &state, EditDistanceOp op, const Position &at);

} // namespace rf::interpreter
