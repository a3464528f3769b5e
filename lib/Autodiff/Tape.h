//===- Tape.h - Makes a loop carry more, and keep values of all its steps -===//
#pragma once

#include "Backward.h"

namespace rf {

/// Adds carried values to a loop in place. An op cannot gain results, and replacing it would leave
/// the sweeps with dangling values, so stand-ins follow the loop until `completeLoops`.
class Carrier {
public:
  struct Carried {
    BlockArgument argument;
    Value result;
  };

  Carrier(ViewBuilder &b, WhileOp loop);

  /// Carries a value that has `type` in the body, and stays as it is until `setNext`.
  Carried carry(Value initial, Type type);
  /// The same for a tensor that starts as zeros. `initial` stand for `dims` before the loop.
  Carried carryZeros(DimsRef initial, DimsRef dims, Type element);
  void setNext(const Carried &carried, Value next);
  /// What `dims` of the body's arguments are called after the loop.
  Dims resultDims(DimsRef dims) const;

  Operation *yield() { return loop.getBody()->getTerminator(); }

  ViewBuilder &b;
  WhileOp loop;

private:
  DenseMap<DimAttr, DimAttr> resultTags;
};

/// Keeps a tensor of each step, by appending it in place to a history.
class Tape {
public:
  struct Record {
    /// After the loop: `rows`, and the tensor's dims that are the same in all steps. A step has one
    /// row for each position within the extents of its `changing` dims, and padding is 0.
    Value history;
    DimAttr rows;
    Dims changing;
    /// The first row of each step, if that is not its number.
    Value starts;
  };

  explicit Tape(Carrier &carrier);

  /// Records `tensor` at the end of the body. Those with the same changing dims share their rows.
  Record record(Value tensor);
  /// The tensor of a step, in which `changing` stand for the dims that it had.
  Value read(const Record &record, Value step, DimsRef changing);
  /// After the loop, as long as it has had steps.
  DimAttr steps() const { return tagOf(allRows.front().count.result); }
  /// Those of `dims` that the body binds.
  Dims changingAmong(DimsRef dims) const;

private:
  struct Rows {
    Dims changing;
    Carrier::Carried count;
    DimAttr none, longer;
    /// The rows of one step, unless that is one.
    DimAttr added;
    Value starts;
  };

  Rows findRows(DimsRef changing);

  ViewBuilder &b;
  Carrier &carrier;
  SmallVector<Rows, 1> allRows;
  DenseMap<Value, Record> records;
};

} // namespace rf
