//===- Frames.h - A side of a matrix that runs through sequences ----------===//
#pragma once

#include "Storage.h"
#include "rf/Analysis/Products.h"

namespace rf {

/// Numbers the positions along the major dim of an axis, of all its sequences together.
class Frames {
public:
  /// The lengths are those of a tensor over `space`.
  Frames(CodeBuilder &b, const Storage &storage, const MatrixAxis &axis, DimsRef space)
      : b(b), storage(storage), axis(axis), space(space) {}

  /// How many there are at the corner of `box`; without one, at most.
  Value count(const Box *box);

  /// Makes the frames from `from` to before `to` the present ones. There must be some.
  void select(Value from, Value to, const Box &box);
  /// The rows or columns of the present frames.
  Value size();
  /// Visits the present frames sequence by sequence, each with the size of those before it.
  void forEachPiece(Box box, function_ref<void(const Box &, Value)> visit);

  Value first, end;

private:
  Value boundOf(DimAttr dim, const Box *box);
  Value startOf(Value sequence, const Box &box);
  Value sequenceOf(Value frame, const Box &box);

  CodeBuilder &b;
  const Storage &storage;
  const MatrixAxis &axis;
  DimsRef space;
  Value firstSequence, endSequence;
};

} // namespace rf
