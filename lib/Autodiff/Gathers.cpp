//===- Gathers.cpp - The transpose of a gather ----------------------------===//
//
// A position of the source gets the sum of the gradients of all that read it. In general that is a
// scatter. But where the indices are linear, as those of views are, the readers of a position can
// be solved for: window `t` reads position `p` with tap `k` if `t = p - k`. That makes a gather and
// perhaps a sum, which kernels fuse.
//
//===----------------------------------------------------------------------===//
#include "Backward.h"
#include "rf/Analysis/Views.h"

namespace rf {
namespace {

using enum ElementwiseKind;

/// Whether `tensor` is built as the product of the extents of `dims`.
bool isVolumeOf(Value tensor, DimsRef dims) {
  Dims missing = llvm::filter_to_vector<6>(dims, [](DimAttr dim) { return !dim.isStatic(); });
  uint64_t factor = 1;
  for (SmallVector<Value> pending{tensor}; !pending.empty();) {
    Value term = pending.pop_back_val();
    auto product = term.getDefiningOp<CombineOp>();
    auto extent = term.getDefiningOp<DimExtentOp>();
    if (std::optional<int64_t> number = getIntegerSplat(term); number > 0)
      factor = llvm::SaturatingMultiply<uint64_t>(factor, *number);
    else if (extent && llvm::is_contained(missing, tagOf(extent.getDim())))
      llvm::erase(missing, tagOf(extent.getDim()));
    else if (product && product.getKind() == Mul && pending.size() < kMaxRank)
      llvm::append_range(pending, product.getOperands());
    else
      return false;
  }
  return missing.empty() && std::cmp_equal(factor, staticVolume(dims));
}

/// The tensor that `indices` are the row-major digits of, as ViewBuilder::unflatten makes them.
Value matchDigits(ValueRange indices, DimsRef along) {
  auto strip = [](Value &index, ElementwiseKind kind, DimsRef dims) {
    auto op = index.getDefiningOp<CombineOp>();
    if (!op || op.getKind() != kind || !elementTypeOf(op).isInteger(64) ||
        !isVolumeOf(op.getRhs(), dims))
      return false;
    index = op.getLhs();
    return true;
  };
  Value flat;
  for (size_t axis = 0; axis < along.size(); ++axis) {
    Value index = indices[axis];
    DimsRef inner = along.drop_front(axis + 1);
    if ((axis > 0 && !strip(index, Mod, along[axis])) ||
        (!withoutUnitDims(inner).empty() && !strip(index, FloorDiv, inner)) ||
        (flat && flat != index))
      return {};
    flat = index;
  }
  return flat;
}

/// Finds the positions of a gather's result that read a given position of its source.
class Solver {
public:
  /// `unknowns` are the dims of the result that the source does not pass on.
  Solver(ViewBuilder &b, DimsRef unknowns) : b(b), unknowns(unknowns) {}

  /// Requires that `index` equals `position`.
  void require(const LinearIndex &index, Value position) {
    Value rest = b.minus(position, b.index(index.constant));
    for (auto [tensor, factor] : index.others)
      rest = b.minus(rest, b.times(b.index(tensor), b.index(factor)));
    Terms open;
    for (auto [dim, step] : index.steps)
      if (llvm::is_contained(unknowns, dim))
        open.push_back({dim, step});
      else
        rest = b.minus(
            rest, b.times(solved.contains(dim) ? solved[dim] : b.positions(dim), b.index(step)));
    unknowns = subtract(unknowns, Dims(llvm::make_first_range(index.steps)));
    llvm::stable_sort(open, [](Term x, Term y) { return x.step > y.step; });
    solve(open, rest);
  }

  /// The gradient of each reader, over the dims that are left to tell them apart.
  Value read(Value gradient) {
    Value terms = b.gather(gradient, llvm::to_vector(llvm::make_second_range(solved)),
                           Dims(llvm::make_first_range(solved)), GatherBounds::Unchecked);
    for (Value condition : conditions)
      terms = b.where(condition, terms, b.like(terms, 0));
    return terms;
  }

  /// Whether every position has a reader for each position of the dims that are not solved.
  bool isDirect() const { return conditions.empty() && !hasOverlaps; }
  Dims solvedDims() const { return Dims(llvm::make_first_range(solved)); }

private:
  struct Term {
    DimAttr dim;
    int64_t step;
  };
  using Terms = SmallVector<Term>;

  static double sizeOf(DimAttr dim) {
    return static_cast<double>(dim.getSize().value_or(kMaxLength));
  }

  static Terms without(ArrayRef<Term> terms, Term pivot) {
    return llvm::filter_to_vector(terms, [&](Term term) { return term.dim != pivot.dim; });
  }

  /// How many positions of the other terms there are.
  static double countOthers(ArrayRef<Term> terms, Term pivot) {
    double count = 1;
    for (Term term : without(terms, pivot))
      count *= sizeOf(term.dim);
    return count;
  }

  /// How many steps of `pivot` the other terms can make up for.
  static double countOverlaps(ArrayRef<Term> terms, Term pivot) {
    double span = 1;
    for (Term term : without(terms, pivot))
      span += term.dim.isStatic()
                  ? (sizeOf(term.dim) - 1) * std::abs(static_cast<double>(term.step))
                  : HUGE_VAL;
    return pivot.step > 1 && span > 0 ? std::ceil(span / static_cast<double>(pivot.step))
                                      : HUGE_VAL;
  }

  /// Whether the terms count through their dims in row-major order.
  static bool isSplit(ArrayRef<Term> terms) {
    Dims dims = llvm::map_to_vector<6>(terms, [](Term term) { return term.dim; });
    return areStatic(DimsRef(dims).drop_front()) &&
           llvm::all_of(llvm::enumerate(terms), [&](auto term) {
             return term.value().step == staticVolume(DimsRef(dims).drop_front(term.index() + 1));
           });
  }

  void requireZero(Value tensor) { conditions.push_back(b.apply(Equal, {tensor, b.index(0)})); }

  void solve(ArrayRef<Term> terms, Value sum) {
    if (terms.empty())
      return requireZero(sum);
    if (isSplit(terms)) {
      Dims dims = llvm::map_to_vector<6>(terms, [](Term term) { return term.dim; });
      for (auto [dim, digit] : llvm::zip_equal(dims, b.unflatten(sum, dims)))
        solved[dim] = digit;
      return;
    }
    for (Term term : terms)
      if (term.dim.getSize() == 1) {
        solved[term.dim] = b.index(0);
        return solve(without(terms, term), sum);
      }
    auto cost = [&](Term term) {
      return std::min(countOthers(terms, term), countOverlaps(terms, term));
    };
    Term pivot = *std::ranges::min_element(terms, {}, cost);
    Terms others = without(terms, pivot);
    Value step = b.index(pivot.step);
    // With a stride, position `q * stride + p` is tap `j * stride + p` of window `q - j`.
    if (auto count = countOverlaps(terms, pivot); count < countOthers(terms, pivot)) {
      Value j = count == 1
                    ? b.index(0)
                    : b.positions(b.fresh.createStatic("overlap", static_cast<int64_t>(count)));
      hasOverlaps = true;
      Value lowest = b.index(0);
      for (Term term : others)
        lowest = b.plus(lowest, b.times(b.index(staticVolume(term.dim) - 1),
                                        b.index(std::min<int64_t>(term.step, 0))));
      sum = b.minus(sum, lowest);
      solved[pivot.dim] = b.minus(b.quotient(sum, step), j);
      return solve(others, b.plus(b.plus(b.remainder(sum, step), b.times(j, step)), lowest));
    }
    for (Term term : others)
      sum = b.minus(sum, b.times(b.positions(term.dim), b.index(term.step)));
    solved[pivot.dim] = pivot.step == -1 ? b.times(sum, step) : b.quotient(sum, step);
    if (pivot.step != 1 && pivot.step != -1)
      requireZero(b.remainder(sum, step));
  }

  ViewBuilder &b;
  Dims unknowns;
  llvm::SmallMapVector<DimAttr, Value, 4> solved;
  SmallVector<Value> conditions;
  bool hasOverlaps = false;
};

class Transposer {
public:
  Transposer(ViewBuilder &b, DimsRef source, ValueRange indices, DimsRef along, Value gradient)
      : b(b), source(source), along(along), kept(subtract(source, along)),
        free(subtract(dimsOf(gradient), kept)), indices(indices), gradient(gradient),
        flat(along.size() > 1 ? matchDigits(indices, along) : Value()) {}

  Value run() {
    if (llvm::any_of(flat ? ValueRange(flat) : indices, [&](Value index) {
          return !intersect(LinearIndex(index).indirectDims(), free).empty();
        }))
      return scatter();
    if (Value sum = invert(along))
      return sum;
    Dims twins = llvm::map_to_vector<6>(along, [&](DimAttr dim) { return makeDenseTwin(b, dim); });
    return b.relabel(invert(twins), twins, along, GatherBounds::InBounds);
  }

private:
  Value scatter() {
    Value index = flat ? flat : indices.front();
    if (!flat && along.size() > 1) {
      auto wide = llvm::map_to_vector(indices, [&](Value tensor) { return b.index(tensor); });
      index = b.flatten(wide, along);
      for (auto [at, dim] : llvm::zip_equal(wide, along))
        for (Value isOutside :
             {b.apply(Less, {at, b.index(0)}), b.apply(GreaterEqual, {at, b.extent(dim)})})
          index = b.where(isOutside, b.index(-1), index);
    }
    return ScatterOp::create(b, TensorType::get(source, elementTypeOf(gradient)), ReduceMode::Sum,
                             gradient, index, b.dimsAttr(free), b.dimsAttr(along),
                             b.valuesOf(along), Value(), /*unmasked=*/false, /*unchecked=*/true);
  }

  /// Whether the source's axes cannot share a tensor with the dims that are `summed`: they are the
  /// same, or together they would make a dim end earlier than it does in the gather.
  bool clashes(DimsRef summed) const {
    Dims space = unite(source, summed);
    return !intersect(withAncestors(summed), along).empty() ||
           llvm::any_of(source, [&](DimAttr dim) {
             return isBoundedByLengths(dim, space) && !isBoundedByLengths(dim, source) &&
                    !intersect(unite(dim, dim.getPer()), along).empty();
           });
  }

  /// Without a stride, the gradient of a convolution's source is a convolution, which needs no
  /// memory for the gradients of the windows. Null for other gathers.
  Value convolve(Solver &solver) {
    constexpr int64_t kFewestChannels = 16;
    auto product = skipTransposes(gradient).getDefiningOp<MatmulOp>();
    Dims solved = solver.solvedDims(), taps = subtract(free, solved);
    if (!product || taps.empty() || !solver.isDirect())
      return {};
    Value frames = product.getLhs(), filter = skipTransposes(product.getRhs());
    Dims channels = subtract(subtract(dimsOf(filter), dimsOf(frames)), taps),
         over = toDims(product.getOver());
    if (!areStatic(dimsOf(filter)) || !isSubset(taps, dimsOf(filter)) ||
        staticVolume(channels) < kFewestChannels ||
        !intersect(dimsOf(filter), unite(unite(solved, along),
                                         withAncestors(subtract(dimsOf(frames), dimsOf(filter)))))
             .empty() ||
        !intersect(dimsOf(frames), taps).empty())
      return {};
    Value windows = solver.read(frames);
    return isSubset(taps, dimsOf(windows)) ? b.matmul(windows, filter, unite(taps, over)) : Value();
  }

  /// The gradient with `axes` in place of the source's; null if those clash.
  Value invert(DimsRef axes) {
    auto positions = llvm::map_to_vector(axes, [&](DimAttr dim) { return b.positions(dim); });
    SmallVector<std::pair<LinearIndex, Value>, 2> equations;
    if (flat)
      equations.emplace_back(LinearIndex(flat), b.flatten(positions, along));
    else
      for (auto [index, position] : llvm::zip_equal(indices, positions))
        equations.emplace_back(LinearIndex(index), position);
    std::ranges::stable_sort(equations, {}, [](const auto &one) { return one.first.steps.size(); });
    Solver solver(b, free);
    for (const auto &[index, position] : equations)
      solver.require(index, position);
    if (axes == along && clashes(subtract(free, solver.solvedDims())))
      return {};
    if (Value product = convolve(solver))
      return product;
    Value terms = solver.read(gradient);
    Dims summed = subtract(dimsOf(terms), unite(kept, axes));
    return summed.empty() ? terms : sumAlong(b, terms, summed);
  }

  ViewBuilder &b;
  DimsRef source, along;
  /// The dims of the result that come from the source, and the others.
  Dims kept, free;
  ValueRange indices;
  Value gradient;
  /// Set if the indices are its digits.
  Value flat;
};

} // namespace

/// The length 0 gives -1.
SmallVector<Value> clipIndices(ViewBuilder &b, GatherOp op) {
  Dims along = toDims(op.getAlong());
  SmallVector<Value> indices(op.getIndices());
  if (op.getBounds() != GatherBounds::Clip)
    return indices;
  auto indexAlong = [&](DimAttr dim) -> Value & {
    return indices[llvm::find(along, dim) - along.begin()];
  };
  for (DimAttr dim : parentsFirst(along)) {
    Value end = b.end(dim, dimsOf(op.getSource()), /*isUnmasked=*/false);
    Dims parents = intersect(dimsOf(end), along);
    end = b.gather(
        end,
        llvm::map_to_vector(parents, [&](DimAttr parent) -> Value { return indexAlong(parent); }),
        parents, GatherBounds::Unchecked);
    indexAlong(dim) =
        b.apply(Minimum, {b.apply(Relu, b.index(indexAlong(dim))), b.minus(end, b.index(1))});
  }
  return indices;
}

Value transposeGather(ViewBuilder &b, DimsRef source, ValueRange indices, DimsRef along,
                      Value gradient) {
  return Transposer(b, source, indices, along, gradient).run();
}

Value transposeGather(ViewBuilder &b, GatherOp op, Value gradient) {
  return transposeGather(b, dimsOf(op.getSource()), clipIndices(b, op), toDims(op.getAlong()),
                         gradient);
}

} // namespace rf
