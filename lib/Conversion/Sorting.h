//===- Sorting.h - Orders elements, and sorts and searches within a task --===//
#pragma once

#include "Storage.h"

namespace rf {

/// An unsigned i32 or i64 that orders stored elements as rf.sort does.
Value emitRank(CodeBuilder &b, Value stored, Type element);

/// For each of some searches, how many of `count` places are `isBefore`, which holds up to some
/// place and for none after it. The searches take their steps together, so their loads overlap.
CodeBuilder::Values emitBisections(CodeBuilder &b, size_t searches, Value count,
                                   function_ref<Value(size_t search, Value place)> isBefore);

/// Distinct unsigned integers in the memory of a task. There are two halves, which the rounds of a
/// merge sort read and write in turn. A half is given by its first place.
class SortKeys {
public:
  /// `halfSize` is computed outside the task, and this is called at the task's top level.
  SortKeys(CodeBuilder &b, Type type, Value halfSize, bool isOnGPU);
  void release();

  Value get(Value half, Value place) const;
  void set(Value half, Value place, Value key) const;
  Value otherHalf(Value half) const { return b.sub(capacity, half); }

  /// Sorts the first `count` keys of a half, and gives the half in which they end up.
  Value sort(Value half, Value count) const;
  /// How many of `count` sorted keys from `first` on are less than `key`.
  Value countBelow(Value key, Value first, Value count) const;

private:
  void mergeRuns(Value from, Value count, Value run) const;
  void placeKey(Value from, Value count, Value round, Value place) const;

  CodeBuilder &b;
  Value memory, capacity;
  bool isOnGPU;
};

} // namespace rf
