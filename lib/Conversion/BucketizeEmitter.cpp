//===- BucketizeEmitter.cpp - A stable counting sort per kept position ----===//
#include "Emitters.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace rf {

/// Visits the valid positions of a tensor over `space` along `axes`, row-major. `box` has a point
/// for each other dim.
static void forEachValid(CodeBuilder &b, const Storage &storage, DimsRef space, DimsRef axes,
                         Box box, Dims unchecked, Storage::BoxVisitor visit) {
  if (axes.empty())
    return storage.splitAtLengths(b, box, unchecked, visit);
  DimAttr dim = axes.front();
  Dims known = subtract(space, axes);
  if (isBoundedByLengths(dim, known))
    unchecked = subtract(unchecked, dim);
  b.loop(b.index(0), storage.bound(b, dim, known, cornerOf(box)), [&](Value position) {
    box[dim] = {position, {}};
    forEachValid(b, storage, space, axes.drop_front(), box, unchecked, visit);
  });
}

void emitBucketize(CodeBuilder &b, const Storage &storage, BucketizeOp op) {
  DimsRef space = dimsOf(op.getIndices());
  Dims over = toDims(op.getOver()), into = toDims(op.getInto()), kept = subtract(space, over);
  const Buffer &indices = storage.tensors.at(op.getIndices());
  const Storage::DynamicDim &members = storage.dims.at(tagOf(op.getMembers()));
  const Buffer &counts = members.lengths, &starts = members.starts;
  Value buckets = b.count(storage.extents(b, into)), sources = b.count(storage.extents(b, over));
  constexpr int64_t kWorkPerIndex = 16;

  Value work = b.count({b.add(sources, buckets), b.index(kWorkPerIndex)});
  b.parallel(storage.extents(b, kept), work, [&](ValueRange task) {
    Box box;
    Value row = b.index(0);
    for (auto [dim, position] : llvm::zip_equal(kept, task)) {
      box[dim] = {position, {}};
      row = b.add(b.mul(row, storage.extent(b, dim)), position);
    }
    Value first = b.mul(row, buckets), end = b.add(first, buckets);
    auto get = [&](const Buffer &table, Value bucket) {
      return toIndex(b, memref::LoadOp::create(b, table.memory, bucket), table.element);
    };
    auto set = [&](const Buffer &table, Value entry, Value value) {
      memref::StoreOp::create(b, arith::IndexCastOp::create(b, table.element, value), table.memory,
                              entry);
    };
    // Counts the members of each bucket, and has each visited with its rank.
    auto count = [&](function_ref<void(const Box &, Value bucket, Value rank)> visit) {
      forEachValid(b, storage, space, over, box, raggedIn(space), [&](const Box &at) {
        Value index = toIndex(b, indices.load(b, cornerOf(at)), indices.element);
        b.branch(b.isBelow(index, buckets), [&] {
          Value bucket = b.add(first, index), rank = get(counts, bucket);
          set(counts, bucket, b.add(rank, b.index(1)));
          visit(at, bucket, rank);
        });
      });
    };

    b.loop(first, end, [&](Value bucket) { set(counts, bucket, b.index(0)); });
    count([](const Box &, Value, Value) {});
    scf::ForOp::create(b, first, end, b.index(1), b.mul(row, sources),
                       [&](OpBuilder &, Location, Value bucket, ValueRange start) {
                         Value next = b.add(start[0], get(counts, bucket));
                         set(starts, bucket, start[0]);
                         set(counts, bucket, b.index(0));
                         scf::YieldOp::create(b, next);
                       });
    count([&](const Box &at, Value bucket, Value rank) {
      Value entry = b.add(get(starts, bucket), rank);
      for (auto [dim, positions] : llvm::zip_equal(over, op.getPositions()))
        set(storage.tensors.at(positions), entry, at.at(dim).begin);
    });
  });
}

Value emitExtent(CodeBuilder &b, const Storage &storage, DimAttr dim) {
  const Buffer &lengths = storage.dims.at(dim).lengths;
  // In a loop, the stack would grow with each iteration.
  auto start =
      OpBuilder::atBlockBegin(&b.getBlock()->getParent()->getParentOfType<func::FuncOp>().front());
  Value cell = memref::AllocaOp::create(start, b.getLoc(), MemRefType::get({}, b.getIndexType()));
  memref::StoreOp::create(b, b.index(0), cell);
  forEachValid(b, storage, dim.getPer(), dim.getPer(), Box(), raggedIn(dim.getPer()),
               [&](const Box &at) {
                 Value length = toIndex(b, lengths.load(b, cornerOf(at)), lengths.element);
                 memref::StoreOp::create(b, b.max(memref::LoadOp::create(b, cell), length), cell);
               });
  return memref::LoadOp::create(b, cell);
}

} // namespace rf
