//===- Lanes.h - Runs scalar code for several loop iterations at once -----===//
#pragma once

#include "mlir/IR/Builders.h"
#include "mlir/IR/IRMapping.h"

namespace rf {
using namespace mlir;

constexpr int64_t kLineBytes = 64;

/// Copies scalar ops so that they act on consecutive iterations. A value that is the same in all
/// of them stays a scalar, and so does an index that grows by a fixed stride.
class Lanes {
public:
  /// A GPU takes a vector access only if it is aligned to up to `alignment` bytes, so then each
  /// access tests whether it is.
  explicit Lanes(ImplicitLocOpBuilder &b, int64_t alignment = 0) : b(b), alignment(alignment) {}

  /// `copy` is a scalar for all lanes, or a vector.
  void set(Value value, Value copy) { copies.map(value, copy); }
  /// From now on there are `count` lanes, in which `index` counts up from `first`. With a
  /// `remaining` count, which must be positive, only that many are active.
  void spread(Value index, Value first, int64_t count, Value remaining = {});

  /// Where `condition` holds, stores of whole cache lines bypass the cache. They must be aligned.
  void streamIf(Value condition) { isStreamed = condition; }
  /// The copy of a value that is the same in all lanes, or that of the first lane's index.
  Value scalarOf(Value value) const { return copies.lookupOrDefault(value); }

  /// Copies the ops of `block` whose operands are known by now, which hoists them out of the loops
  /// that are still to come.
  void hoist(Block &block);
  /// Copies all other ops.
  void emit(Block &block);

  int64_t getWidth() const { return width; }
  Value vectorOf(Value value);
  /// `active` in the lanes that are, and `inactive` in the others.
  SmallVector<Value> blend(ValueRange active, ValueRange inactive);

private:
  bool isUniform(Value value) const;
  Value splat(Value scalar);
  /// 0, 1, 2 and so on.
  Value ramp(Type type);
  /// `first + stride * lane` in the given integer type.
  Value affine(Value index, Type type);

  void emit(Operation *op);
  bool emitAffine(Operation *op);
  void emitBranch(Operation *op);
  SmallVector<Value> emitRegion(Region &region, Value condition);
  void emitLoop(Operation *op);
  void emitPrefetch(Operation *op);
  /// Loads a vector from `first` on, or stores `value` there if that is set.
  Value emitContiguous(Value memory, Value first, Value value);
  /// The same, element by element. Gives the op that makes the vector, or the last store.
  Operation *emitElements(Value memory, ValueRange indices, Value value);
  Value allActive();
  Value emitLoad(Value memory, Value index);
  void emitStore(Value value, Value memory, Value index);
  SmallVector<Value> indexPerLane(Value index);

  ImplicitLocOpBuilder &b;
  int64_t alignment;
  int64_t width = 1;
  /// Null if all lanes are active. At least one always is.
  Value mask;
  /// The mask that spread made.
  Value endMask;
  Value isStreamed;
  IRMapping copies;
  DenseMap<Value, Value> strides;
  DenseSet<Operation *> hoisted;
};

} // namespace rf
