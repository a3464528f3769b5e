//===- Elements.h - Single elements of the ops that cannot fail -----------===//
#pragma once

#include "Scalars.h"

#include <complex>

namespace rf::interpreter {

/// The element of `source` at `indices` along some dims and as in `at` along the others; none
/// outside the extents, or in padding unless `isUnmasked`.
std::optional<Scalar> readAlong(const State &state, Value source, DimsRef along,
                                ArrayRef<int64_t> indices, bool isUnmasked, Position at);

/// The element of an op's result at a position, before it is rounded.
Scalar elementAt(const State &state, ReshapeOp op, const Position &at);
Scalar elementAt(const State &state, SliceOp op, const Position &at);
Scalar elementAt(const State &state, PadOp op, const Position &at);
Scalar elementAt(const State &state, ConcatOp op, const Position &at);
Scalar elementAt(const State &state, StackOp op, const Position &at);
Scalar elementAt(const State &state, WindowOp op, const Position &at);
Scalar elementAt(const State &state, ConvOp op, const Position &at);
Scalar elementAt(const State &state, PoolOp op, const Position &at);
std::complex<Scalar> elementAt(const State &state, StftOp op, const Position &at);
Scalar elementAt(const State &state, MatmulOp op, const Position &at);
Scalar elementAt(const State &state, AttentionOp op, const Position &at);
Scalar elementAt(const State &state, CumsumOp op, const Position &at);
Scalar elementAt(const State &state, SearchSortedOp op, const Position &at);
Scalar elementAt(const State &state, RandomOp op, const Position &at);

} // namespace rf::interpreter
