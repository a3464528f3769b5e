//===- SearchEmitter.cpp - A bisection per value of rf.search_sorted ------===//
#include "Emitters.h"
#include "Sorting.h"

namespace rf {

static void search(CodeBuilder &b, const Storage &storage, SearchSortedOp op, const Box &at) {
  DimAttr along = toDims(op.getAlong())[0];
  auto rankAt = [&](Value tensor, const Box &box) {
    return emitRank(b, storage.tensors.at(tensor).load(b, cornerOf(box)), elementTypeOf(tensor));
  };
  Value value = rankAt(op.getValues(), at);
  Value length = storage.bound(b, along, dimsOf(op.getSorted()), cornerOf(at));
  Value count = emitBisection(b, length, [&](Value place) -> Value {
    Box probe = at;
    probe[along] = {place, {}};
    return arith::CmpIOp::create(
        b, op.getRight() ? arith::CmpIPredicate::ule : arith::CmpIPredicate::ult,
        rankAt(op.getSorted(), probe), value);
  });
  storage.tensors.at(op).store(b, arith::IndexCastOp::create(b, b.getI32Type(), count),
                               cornerOf(at));
}

void emitSearchSorted(CodeBuilder &b, const Storage &storage, SearchSortedOp op) {
  constexpr int64_t kValuesPerTask = 1024, kWorkPerValue = 32;
  // A task has a stretch of the last dim.
  DimsRef dims = dimsOf(op);
  SmallVector<Value> counts = storage.extents(b, dims);
  if (dims.empty())
    counts.push_back(b.index(1));
  Value width = counts.back(), size = b.min(width, b.index(kValuesPerTask));
  counts.back() = b.ceilDiv(width, b.index(kValuesPerTask));
  b.parallel(counts, b.mul(size, b.index(kWorkPerValue)), [&](ValueRange task) {
    Value begin = b.mul(task.back(), size), count = b.min(size, b.sub(width, begin));
    auto visit = [&](Value offset) {
      Box box;
      for (auto [dim, position] : llvm::zip(dims, task))
        box[dim] = {dim == dims.back() ? b.add(begin, offset) : position, {}};
      storage.splitAtLengths(b, box, raggedIn(dims),
                             [&](const Box &at) { search(b, storage, op, at); });
    };
    storage.isOnGPU ? b.spread(count, visit) : b.loop(b.index(0), count, visit);
  });
}

} // namespace rf
