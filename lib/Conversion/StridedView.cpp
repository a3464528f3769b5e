#include "StridedView.h"

#include "rf/Analysis/Views.h"

namespace rf {

Count Count::of(DimsRef dims) {
  return {staticVolume(dims),
          llvm::filter_to_vector<6>(dims, [](DimAttr dim) { return !dim.isStatic(); })};
}

bool Count::covers(const Count &other) const {
  return factor >= other.factor && isSubset(other.dynamic, dynamic);
}

Value Count::emit(CodeBuilder &b, const Storage &storage) const {
  SmallVector<Value> sizes = storage.extents(b, dynamic);
  sizes.push_back(b.index(factor));
  return b.count(sizes);
}

std::optional<StridedView> StridedView::of(Value tensor, const Storage &storage) {
  tensor = skipTransposes(tensor);
  auto stored = storage.tensors.find(tensor);
  if (stored == storage.tensors.end()) {
    auto gather = tensor.getDefiningOp<GatherOp>();
    std::optional<StridedView> view = gather ? of(gather.getSource(), storage) : std::nullopt;
    return view && view->follow(gather) ? view : std::nullopt;
  }
  const Buffer &buffer = stored->second;
  StridedView view;
  view.memory = buffer.memory;
  view.packed = buffer.rowStarts ? buffer.dims.front() : DimAttr();
  DimsRef dims = dimsOf(tensor);
  for (auto [axis, dim] : llvm::enumerate(dims))
    view.strides[dim] = Count::of(dims.drop_front(axis + 1));
  view.source = buffer;
  view.leading = Dims(dims);
  while (!view.leading.empty() && view.leading.back().isStatic())
    view.leading.pop_back();
  view.innerSize = staticVolume(dims.drop_front(view.leading.size()));
  return view;
}

std::optional<Buffer> StridedView::toBuffer(CodeBuilder &b, DimsRef dims) const {
  Dims inner = sort(subtract(dims, leading));
  if (!areStatic(inner) || (!leading.empty() && strides.lookup(leading.back()).factor != innerSize))
    return std::nullopt;
  Buffer buffer = source;
  buffer.offset = b.add(buffer.offset, b.index(offset));
  buffer.dims = intersect(buffer.dims, leading);
  buffer.strides.truncate(buffer.dims.size());
  for (DimAttr dim : withoutUnitDims(inner)) {
    if (strides.lookup(dim).factor <= 0)
      return std::nullopt;
    buffer.dims.push_back(dim);
    buffer.strides.push_back(b.index(strides.lookup(dim).factor));
  }
  return buffer;
}

bool StridedView::follow(GatherOp op) {
  Dims along = toDims(op.getAlong());
  auto steps = llvm::map_to_vector(along, [&](DimAttr dim) { return strides.lookup(dim); });
  if (op.getBounds() != GatherBounds::InBounds || !areStatic(along) ||
      llvm::any_of(steps, [](const Count &step) { return !step.dynamic.empty(); }))
    return false;
  std::optional<Count> whole = flatten(along);
  for (DimAttr dim : along)
    strides.erase(dim);
  if (DimAttr merged = matchMerge(op)) {
    strides[merged] = whole.value_or(Count());
    return whole.has_value();
  }
  for (auto [indices, stride] : llvm::zip_equal(op.getIndices(), steps)) {
    LinearIndex index(indices);
    if (!index.others.empty())
      return false;
    offset += index.constant * stride.factor;
    for (auto [dim, step] : index.steps) {
      if (!strides[dim].dynamic.empty())
        return false;
      strides[dim].factor += dim.getSize() == 1 ? 0 : step * stride.factor;
    }
  }
  return true;
}

Dims StridedView::sort(DimsRef dims) const {
  auto rank = [&](DimAttr dim) {
    Count stride = strides.lookup(dim);
    return std::pair(stride.dynamic.size(), stride.factor);
  };
  Dims sorted(dims);
  llvm::stable_sort(sorted, [&](DimAttr a, DimAttr b) { return rank(a) > rank(b); });
  return sorted;
}

std::optional<Count> StridedView::flatten(DimsRef dims) const {
  Dims run = withoutUnitDims(dims);
  if (run.empty())
    return Count();
  // An input may be wider along a ragged dim than its extent.
  Count last = strides.lookup(run.back());
  if (last.factor < 0 || llvm::any_of(last.dynamic, std::mem_fn(&DimAttr::isRagged)))
    return std::nullopt;
  for (auto [outer, inner] : llvm::zip(run, llvm::drop_begin(run))) {
    Count step = strides.lookup(inner), size = Count::of(inner), next = strides.lookup(outer);
    if ((inner.isRagged() && (inner != packed || inner.getPer().front() != outer)) ||
        next.factor != step.factor * size.factor ||
        !isSameSet(next.dynamic, unite(step.dynamic, size.dynamic)))
      return std::nullopt;
  }
  return last;
}

} // namespace rf
