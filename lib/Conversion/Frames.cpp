#include "Frames.h"

namespace rf {

Value Frames::boundOf(DimAttr dim, const Box *box) {
  return box ? storage.bound(b, dim, space, cornerOf(*box)) : storage.extent(b, dim);
}

Value Frames::count(const Box *box) {
  if (axis.isRagged())
    return storage.dims.at(axis.major).total;
  Value length = boundOf(axis.major, box);
  return axis.sequences ? b.mul(boundOf(axis.sequences, box), length) : length;
}

Value Frames::startOf(Value sequence, const Box &box) {
  if (!axis.isRagged())
    return b.mul(sequence, boundOf(axis.major, &box));
  const Buffer &starts = storage.dims.at(axis.major).starts;
  return toIndex(b, starts.load(b, [&](DimAttr) { return sequence; }), starts.element);
}

Value Frames::sequenceOf(Value frame, const Box &box) {
  if (!axis.isRagged())
    return b.div(frame, boundOf(axis.major, &box));
  Value total = storage.extent(b, axis.sequences), one = b.index(1), bits = b.log2Ceil(total);
  auto bisect = [&](Value round, ValueRange found) {
    Value next = b.min(b.add(found[0], b.shiftUp(one, b.sub(b.sub(bits, round), one))), total);
    return CodeBuilder::Values{b.select(b.isBelow(frame, startOf(next, box)), found[0], next)};
  };
  return b.loop(b.index(0), bits, one, b.index(0), bisect).front();
}

void Frames::select(Value from, Value to, const Box &box) {
  first = from;
  end = to;
  if (axis.sequences) {
    firstSequence = sequenceOf(first, box);
    endSequence = b.add(sequenceOf(b.sub(end, b.index(1)), box), b.index(1));
  }
}

Value Frames::size() { return b.mul(b.sub(end, first), b.index(axis.inner())); }

void Frames::forEachPiece(Box box, function_ref<void(const Box &, Value)> visit) {
  if (!axis.sequences) {
    box[axis.major] = {first, b.sub(end, first)};
    return visit(box, b.index(0));
  }
  b.loop(firstSequence, endSequence, [&](Value sequence) {
    Value start = startOf(sequence, box), low = b.max(start, first);
    Value high = b.min(startOf(b.add(sequence, b.index(1)), box), end);
    box[axis.sequences] = {sequence, {}};
    box[axis.major] = {b.sub(low, start), b.sub(high, low)};
    b.branch(b.isBelow(low, high),
             [&] { visit(box, b.mul(b.sub(low, first), b.index(axis.inner()))); });
  });
}

} // namespace rf
