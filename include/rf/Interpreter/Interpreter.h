//===- Interpreter.h - The slow and obvious meaning of rf programs --------===//
//
// Tensors are dense up to the extents of their dims, padding included. The interpreter runs every
// rf stage and shares no code with the lowerings.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "rf/IR/Dims.h"

namespace rf::interpreter {

/// Holds every value of every element type exactly.
using Scalar = long double;
static_assert(std::numeric_limits<Scalar>::digits >= 64);

/// An index for each of some dims.
using Position = llvm::SmallDenseMap<DimAttr, int64_t, 8>;

struct Tensor {
  Dims dims;
  /// An argument may be wider than its extents.
  SmallVector<int64_t> shape;
  /// Row-major.
  std::vector<Scalar> values;

  /// `position` may have more dims than the tensor.
  size_t offset(const Position &position) const;
  Scalar at(const Position &position) const { return values[offset(position)]; }
};

struct DimLengths {
  int64_t extent = 0;
  /// Over the `per` dims, and 0 in their padding.
  Tensor lengths;
};

/// The values of one run.
class State {
public:
  DenseMap<Value, Tensor> tensors;
  /// The dynamic dims that are bound so far.
  DenseMap<DimAttr, DimLengths> dims;

  const Tensor &operator[](Value value) const { return tensors.at(value); }

  int64_t extent(DimAttr dim) const;
  /// The length of `dim` where its `per` dims are at `position`.
  int64_t length(DimAttr dim, const Position &position) const;
  /// Where `dim` ends in a tensor over `space`.
  int64_t bound(DimAttr dim, DimsRef space, const Position &position) const;
  /// Whether each of the `checked` dims is within its bound.
  bool isValid(DimsRef checked, DimsRef space, const Position &position) const;

  /// Visits all positions up to the extents of `axes`, row-major, with the rest as in `start`.
  void forEach(DimsRef axes, Position start, function_ref<void(const Position &)> visit) const;
  Tensor tabulate(DimsRef axes, function_ref<Scalar(const Position &)> valueAt) const;
};

/// Runs `function` on the arguments in `state`, and gives its results with zero padding. A run-time
/// error is reported as a diagnostic.
FailureOr<std::vector<Tensor>> interpret(func::FuncOp function, State &state);

/// The same in two parts, between which the caller puts the answers into `state`. The first gives
/// the operands of the pause.
FailureOr<std::vector<Tensor>> interpretUntil(PauseOp pause, State &state);
FailureOr<std::vector<Tensor>> interpretAfter(PauseOp pause, State &state);

} // namespace rf::interpreter
