#include "StaticView.h"

#include "rf/Analysis/Views.h"

namespace rf {

bool StaticView::Index::staysWithin(DimAttr dim) const {
  auto lowest = static_cast<double>(constant), highest = lowest;
  for (auto [other, step] : steps) {
    if (step < -kMaxLength || step > kMaxLength)
      return false;
    (step < 0 ? lowest : highest) +=
        static_cast<double>(step) * static_cast<double>(staticVolume(other) - 1);
  }
  return lowest >= 0 && highest < static_cast<double>(staticVolume(dim));
}

std::optional<StaticView> StaticView::match(GatherOp op) {
  Dims along = toDims(op.getAlong()), added = uniteDims(op.getIndices());
  Dims kept = subtract(dimsOf(op.getSource()), along), both = unite(along, added);
  if (!areStatic(both) || staticVolume(both) == 0 || !intersect(both, withAncestors(kept)).empty())
    return std::nullopt;
  StaticView view;
  for (auto [dim, indices] : llvm::zip_equal(along, op.getIndices())) {
    LinearIndex index(indices);
    view.axes[dim] = {index.steps, index.constant};
    if (!index.others.empty() || !view.axes[dim].staysWithin(dim))
      return std::nullopt;
  }
  return isSameSet(view.added(), added) ? std::optional(view) : std::nullopt;
}

StaticView StaticView::split(DimAttr merged, DimsRef parts) {
  StaticView view;
  for (auto [axis, part] : llvm::enumerate(parts))
    view.axes[merged].steps[part] = staticVolume(parts.drop_front(axis + 1));
  return view;
}

StaticView StaticView::point(DimsRef dims, int64_t position) {
  StaticView view;
  for (auto [axis, dim] : llvm::enumerate(dims))
    view.axes[dim].constant =
        position / staticVolume(dims.drop_front(axis + 1)) % staticVolume(dim);
  return view;
}

Dims StaticView::along() const { return Dims(llvm::make_first_range(axes)); }

Dims StaticView::added() const {
  Dims dims;
  for (const auto &[dim, index] : axes)
    dims = unite(dims, Dims(llvm::make_first_range(index.steps)));
  return dims;
}

bool StaticView::hasPoint() const {
  return llvm::any_of(axes, [](const auto &axis) { return axis.second.steps.empty(); });
}

StaticView StaticView::after(const StaticView &inner) const {
  StaticView both;
  for (const auto &[dim, index] : inner.axes) {
    Index &sum = both.axes[dim];
    sum.constant = index.constant;
    for (auto [middle, factor] : index.steps) {
      Index term = (axes.contains(middle) ? axes : split(middle, middle).axes).lookup(middle);
      sum.constant += factor * term.constant;
      for (auto [outer, step] : term.steps)
        sum.steps[outer] += factor * step;
    }
  }
  for (DimAttr dim : subtract(along(), inner.added()))
    both.axes[dim] = axes.lookup(dim);
  return both;
}

std::optional<StaticView> StaticView::afterMerge(DimAttr merged, DimsRef parts) const {
  if (!axes.contains(merged) || !areStatic(parts))
    return std::nullopt;
  StaticView view = *this;
  Index rest = axes.lookup(merged);
  view.axes.erase(merged);
  for (auto [axis, part] : llvm::enumerate(parts)) {
    int64_t stride = staticVolume(parts.drop_front(axis + 1));
    Index &digit = view.axes[part];
    digit.constant = rest.constant / stride;
    rest.constant %= stride;
    for (auto [dim, step] : rest.steps)
      if (step % stride == 0 && (dim.getSize() != 1 || dim == part || axis + 1 == parts.size()))
        digit.steps[dim] = step / stride;
    rest.steps.remove_if([&](const auto &step) { return digit.steps.contains(step.first); });
    if (!digit.staysWithin(part))
      return std::nullopt;
  }
  return view;
}

Value StaticView::apply(TensorBuilder &b, Value tensor) const {
  Dims along;
  SmallVector<Value> indices;
  Type word = b.getI64Type();
  for (const auto &[dim, index] : axes) {
    bool isIdentity =
        index.constant == 0 && index.steps.size() == 1 && index.steps.lookup(dim) == 1;
    if (isIdentity || !llvm::is_contained(dimsOf(tensor), dim))
      continue;
    Value sum =
        index.constant != 0 || index.steps.empty() ? b.constant(index.constant, word) : Value();
    for (auto [other, step] : index.steps) {
      Value term = b.iota(other, word);
      term = step == 1 ? term : b.mul(term, b.constant(step, word));
      sum = sum ? b.add(sum, term) : term;
    }
    along.push_back(dim);
    indices.push_back(sum);
  }
  return b.gather(tensor, indices, along, GatherBounds::InBounds);
}

} // namespace rf
