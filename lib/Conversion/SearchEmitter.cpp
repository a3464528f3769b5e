//===- SearchEmitter.cpp - A bisection per value of rf.search_sorted ------===//
#include "Emitters.h"
#include "Sorting.h"

namespace rf {

/// The values at `group` must have one sequence to search in.
static void search(CodeBuilder &b, const Storage &storage, SearchSortedOp op, ArrayRef<Box> group) {
  DimAttr along = toDims(op.getAlong())[0];
  auto rankAt = [&](Value tensor, const Box &box) {
    return emitRank(b, storage.tensors.at(tensor).load(b, cornerOf(box)), elementTypeOf(tensor));
  };
  auto values =
      llvm::map_to_vector(group, [&](const Box &at) { return rankAt(op.getValues(), at); });
  Value length = storage.bound(b, along, dimsOf(op.getSorted()), cornerOf(group.front()));
  auto isBefore = [&](size_t member, Value place) -> Value {
    Box probe = group.front();
    probe[along] = {place, {}};
    return arith::CmpIOp::create(
        b, op.getRight() ? arith::CmpIPredicate::ule : arith::CmpIPredicate::ult,
        rankAt(op.getSorted(), probe), values[member]);
  };
  for (auto [at, count] : llvm::zip_equal(group, emitBisections(b, group.size(), length, isBefore)))
    storage.tensors.at(op).store(b, arith::IndexCastOp::create(b, b.getI32Type(), count),
                                 cornerOf(at));
}

/// A processor searches for several neighbors along `dim` at once. The last group repeats one.
static void searchInGroups(CodeBuilder &b, const Storage &storage, SearchSortedOp op,
                           const Box &box, DimAttr dim) {
  constexpr int64_t kGroup = 8;
  Span span = box.at(dim);
  Value end = b.add(span.begin, span.size), last = b.sub(end, b.index(1));
  b.loop(span.begin, end, b.index(kGroup), {}, [&](Value first, ValueRange) {
    std::vector<Box> group(kGroup, box);
    for (auto [member, at] : llvm::enumerate(group))
      at[dim] = {b.min(b.add(first, b.index(static_cast<int64_t>(member))), last), {}};
    search(b, storage, op, group);
    return CodeBuilder::Values();
  });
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
  Dims rows = subtract(dimsOf(op.getSorted()), toDims(op.getAlong()));
  bool hasGroups = !storage.isOnGPU && !dims.empty() && !llvm::is_contained(rows, dims.back()) &&
                   !boundsAnother(dims.back(), dims);
  b.parallel(counts, b.mul(size, b.index(kWorkPerValue)), [&](ValueRange task) {
    Value begin = b.mul(task.back(), size), count = b.min(size, b.sub(width, begin));
    auto forValid = [&](Span stretch, Storage::BoxVisitor visit) {
      Box box;
      for (auto [dim, position] : llvm::zip(dims, task))
        box[dim] = dim == dims.back() ? stretch : Span{position, {}};
      storage.splitAtLengths(b, box, raggedIn(dims), visit);
    };
    auto searchOne = [&](Value offset) {
      forValid({b.add(begin, offset), {}}, [&](const Box &at) { search(b, storage, op, at); });
    };
    if (hasGroups)
      forValid({begin, count},
               [&](const Box &valid) { searchInGroups(b, storage, op, valid, dims.back()); });
    else if (storage.isOnGPU)
      b.spread(count, searchOne);
    else
      b.loop(b.index(0), count, searchOne);
  });
}

} // namespace rf
