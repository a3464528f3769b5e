//===- BucketSorter.cpp - rf.bucketize as a merge sort for many threads ---===//
//
// A position's key is its bucket followed by the position itself, so keys are distinct and sorting
// them needs no atomics. The buckets then find their bounds by bisection.
//
//===----------------------------------------------------------------------===//
#include "Emitters.h"
#include "Sorting.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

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
    Value work = b.count({b.add(sources, buckets), b.index(kWorkPerKey)});
    b.parallel(storage.extents(b, kept), work, [&](ValueRange task) {
      keys.emplace(b, b.getI64Type(), sources, /*isOnGPU=*/true);
      Box box;
      Value row = b.index(0);
      for (auto [dim, position] : llvm::zip_equal(kept, task)) {
        box[dim] = {position, {}};
        row = b.add(b.mul(row, storage.extent(b, dim)), position);
      }
      b.spread(sources, [&](Value source) { makeKey(box, source); });
      Value sorted = keys->sort(b.index(0), sources);
      b.spread(b.max(sources, buckets), [&](Value i) { fillTables(sorted, row, i); });
      keys->release();
    });
  }

private:
  Value toKey(Value index) { return arith::IndexCastOp::create(b, b.getI64Type(), index); }

  void set(Value memory, Value place, Value value) {
    memref::StoreOp::create(b, arith::IndexCastOp::create(b, getElementTypeOrSelf(memory), value),
                            memory, place);
  }

  /// Padding and indices out of range go to a bucket after the last.
  void makeKey(Box box, Value source) {
    for (auto [dim, position] : llvm::zip_equal(over, b.delinearize(source, overExtents)))
      box[dim] = {position, {}};
    auto put = [&](Value bucket) {
      keys->set(b.index(0), source, toKey(b.add(b.mul(bucket, sources), source)));
    };
    const Buffer &indices = storage.tensors.at(op.getIndices());
    storage.splitAtLengths(
        b, box, raggedIn(dimsOf(op.getIndices())),
        [&](const Box &at) {
          Value index = toIndex(b, indices.load(b, cornerOf(at)), indices.element);
          put(b.select(b.isBelow(index, buckets), index, buckets));
        },
        [&](const Box &) { put(buckets); });
  }

  void fillTables(Value sorted, Value row, Value i) {
    const Storage::DynamicDim &members = storage.dims.at(tagOf(op.getMembers()));
    Value rowStart = b.mul(row, sources);
    auto countBelow = [&](Value key) { return keys->countBelow(toKey(key), sorted, sources); };
    b.branch(b.isBelow(i, buckets), [&] {
      Value lowest = b.mul(i, sources), first = countBelow(lowest);
      Value bucket = b.add(b.mul(row, buckets), i);
      set(members.starts.memory, bucket, b.add(rowStart, first));
      set(members.lengths.memory, bucket, b.sub(countBelow(b.add(lowest, sources)), first));
    });
    b.branch(b.isBelow(i, sources), [&] {
      Value source =
          b.delinearize(toIndex(b, keys->get(sorted, i), b.getI64Type()), {buckets, sources})
              .back();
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
  std::optional<SortKeys> keys;
};
} // namespace

void emitBucketSort(CodeBuilder &b, const Storage &storage, BucketizeOp op) {
  BucketSorter(b, storage, op).emit();
}

} // namespace rf
