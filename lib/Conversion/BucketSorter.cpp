//===- BucketSorter.cpp - rf.bucketize as a merge sort for many threads ---===//
//
// A position's key is its bucket followed by the position itself, so keys are distinct and sorting
// them needs no atomics. In each round, every key finds its place among those of the neighboring
// run by bisection. The buckets then find their bounds in the same way.
//
//===----------------------------------------------------------------------===//
#include "Emitters.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace rf {
namespace {

class BucketSorter {
public:
  BucketSorter(CodeBuilder &b, const Storage &storage, BucketizeOp op)
      : b(b), storage(storage), op(op), over(toDims(op.getOver())),
        overExtents(storage.extents(b, over)), sources(b.count(overExtents)),
        buckets(b.count(storage.extents(b, toDims(op.getInto())))) {}

  void emit() {
    constexpr int64_t kWorkPerKey = 16;
    Dims kept = subtract(dimsOf(op.getIndices()), over);
    Value capacity = b.add(sources, sources), rounds = b.log2Ceil(sources);
    Value work = b.count({b.add(sources, buckets), b.index(kWorkPerKey)});
    b.parallel(storage.extents(b, kept), work, [&](ValueRange task) {
      keys = memref::AllocOp::create(b, MemRefType::get({ShapedType::kDynamic}, b.getI64Type()),
                                     capacity);
      Box box;
      Value row = b.index(0);
      for (auto [dim, position] : llvm::zip_equal(kept, task)) {
        box[dim] = {position, {}};
        row = b.add(b.mul(row, storage.extent(b, dim)), position);
      }
      b.spread(sources, [&](Value source) { makeKey(box, source); });
      b.loop(b.index(0), rounds,
             [&](Value round) { b.spread(sources, [&](Value source) { merge(round, source); }); });
      b.spread(b.max(sources, buckets), [&](Value i) { fillTables(halfOf(rounds), row, i); });
      memref::DeallocOp::create(b, keys);
    });
  }

private:
  Value get(Value place) {
    return toIndex(b, memref::LoadOp::create(b, keys, place), b.getI64Type());
  }

  void set(Value memory, Value place, Value value) {
    memref::StoreOp::create(b, arith::IndexCastOp::create(b, getElementTypeOrSelf(memory), value),
                            memory, place);
  }

  /// Where the keys are before a round.
  Value halfOf(Value round) { return b.mul(b.lowBits(round, b.index(1)), sources); }

  /// How many of `count` sorted keys from `first` on are less than `key`.
  Value countBelow(Value key, Value first, Value count) {
    SmallVector<Type> types(2, b.getIndexType());
    auto test = [&](OpBuilder &, Location, ValueRange range) {
      scf::ConditionOp::create(b, b.isBelow(range[0], range[1]), range);
    };
    auto halve = [&](OpBuilder &, Location, ValueRange range) {
      Value middle = b.div(b.add(range[0], range[1]), b.index(2));
      Value isLess = b.isBelow(get(b.add(first, middle)), key);
      scf::YieldOp::create(b, ValueRange{b.select(isLess, b.add(middle, b.index(1)), range[0]),
                                         b.select(isLess, range[1], middle)});
    };
    return scf::WhileOp::create(b, types, ValueRange{b.index(0), count}, test, halve).getResult(0);
  }

  /// Padding and indices out of range go to a bucket after the last.
  void makeKey(Box box, Value source) {
    for (auto [dim, position] : llvm::zip_equal(over, b.delinearize(source, overExtents)))
      box[dim] = {position, {}};
    auto put = [&](Value bucket) { set(keys, source, b.add(b.mul(bucket, sources), source)); };
    const Buffer &indices = storage.tensors.at(op.getIndices());
    storage.splitAtLengths(
        b, box, raggedIn(dimsOf(op.getIndices())),
        [&](const Box &at) {
          Value index = toIndex(b, indices.load(b, cornerOf(at)), indices.element);
          put(b.select(b.isBelow(index, buckets), index, buckets));
        },
        [&](const Box &) { put(buckets); });
  }

  void merge(Value round, Value source) {
    Value from = halfOf(round), next = b.add(round, b.index(1)), run = b.shiftUp(b.index(1), round);
    Value key = get(b.add(from, source)), rank = b.lowBits(source, round);
    Value neighbor = b.min(b.createOrFold<arith::XOrIOp>(b.sub(source, rank), run), sources);
    rank =
        b.add(rank, countBelow(key, b.add(from, neighbor), b.min(run, b.sub(sources, neighbor))));
    set(keys, b.add(b.add(halfOf(next), b.sub(source, b.lowBits(source, next))), rank), key);
  }

  void fillTables(Value sorted, Value row, Value i) {
    const Storage::DynamicDim &members = storage.dims.at(tagOf(op.getMembers()));
    Value rowStart = b.mul(row, sources);
    b.branch(b.isBelow(i, buckets), [&] {
      Value lowest = b.mul(i, sources), first = countBelow(lowest, sorted, sources);
      Value bucket = b.add(b.mul(row, buckets), i);
      set(members.starts.memory, bucket, b.add(rowStart, first));
      set(members.lengths.memory, bucket,
          b.sub(countBelow(b.add(lowest, sources), sorted, sources), first));
    });
    b.branch(b.isBelow(i, sources), [&] {
      Value source = b.delinearize(get(b.add(sorted, i)), {buckets, sources}).back();
      for (auto [tensor, position] :
           llvm::zip_equal(op.getPositions(), b.delinearize(source, overExtents)))
        set(storage.tensors.at(tensor).memory, b.add(rowStart, i), position);
    });
  }

  CodeBuilder &b;
  const Storage &storage;
  BucketizeOp op;
  Dims over;
  SmallVector<Value> overExtents;
  Value sources, buckets;
  /// Two halves, which the rounds read and write in turn.
  Value keys;
};
} // namespace

void emitBucketSort(CodeBuilder &b, const Storage &storage, BucketizeOp op) {
  BucketSorter(b, storage, op).emit();
}

} // namespace rf
