#include "rf/Analysis/Products.h"

#include "rf/Analysis/Views.h"
#include "rf/IR/Blocks.h"
#include "rf/IR/DTypes.h"
#include "rf/IR/Precision.h"

namespace rf {

/// With fewer columns, vectors along the summed dims are faster.
constexpr int64_t kFewestColumns = 5;
/// The most rows or columns per position along a major dim, and the most features of an attention.
constexpr int64_t kMostMinors = 256, kMostFeatures = 4096;

/// The same for a static and a dynamic depth, which bounds the memory of a task.
constexpr int64_t kMostDepth = 1 << 14, kMostDepthPerFrame = 1 << 10;

Dims MatrixAxis::dims() const { return unite(major, minors); }
Dims MatrixAxis::allDims() const { return sequences ? unite(sequences, dims()) : dims(); }
int64_t MatrixAxis::inner() const { return staticVolume(minors); }

static Dims dynamicFirst(DimsRef dims) {
  Dims sorted(dims);
  std::ranges::stable_partition(sorted, [](DimAttr dim) { return !dim.isStatic(); });
  return parentsFirst(sorted);
}

/// The dims that lengths in `space` vary over, but for those of `except`.
static Dims parentsIn(DimsRef space, DimAttr except = {}) {
  Dims parents;
  for (DimAttr dim : space)
    if (dim != except && isBoundedByLengths(dim, space))
      parents = unite(parents, dim.getPer());
  return parents;
}

/// Takes as many dims as it can from the end of `dims`, which must not be empty.
static MatrixAxis takeAxis(Dims &dims, int64_t mostMinors) {
  MatrixAxis axis{dims.pop_back_val(), {}, {}};
  while (!dims.empty() && axis.major.isStatic() && staticVolume(axis.dims()) <= mostMinors)
    axis = {dims.pop_back_val(), axis.dims(), {}};
  return axis;
}

/// The one of `own` that the lengths of `time` vary over, else the last of `free`, else null.
static DimAttr findSequences(DimAttr time, DimsRef own, DimsRef free, DimsRef space) {
  if (DimsRef per = time.getPer();
      per.size() == 1 && !per[0].isRagged() && isSubset(per, subtract(own, parentsIn(space, time))))
    return per[0];
  return free.empty() ? DimAttr() : free.back();
}

static bool hasAtLeast(DimsRef dims, int64_t count) {
  return !areStatic(dims) || staticVolume(dims) >= count;
}

static bool isWideFloat(Value tensor) {
  return elementTypeOf(tensor).isF32() || elementTypeOf(tensor).isF64();
}

static bool isTiled(DimsRef space, DimsRef over) {
  // At each time, a sum over the batch sees other sequences.
  return staticVolume(space) > 0 && isSubset(maskedDims(space, over), over);
}

std::optional<MatmulLayout> MatmulLayout::of(Value lhs, Value rhs, DimsRef over) {
  Dims space = uniteDims({lhs, rhs}), parents = parentsIn(space);
  Dims ownRows = subtract(dimsOf(lhs), dimsOf(rhs));
  Dims rows = dynamicFirst(subtract(ownRows, parents));
  Dims columns = dynamicFirst(subtract(subtract(dimsOf(rhs), dimsOf(lhs)), parents));
  Dims depth = dynamicFirst(subtract(over, parents));
  if (!(isWideFloat(lhs) || findWideSum(elementTypeOf(lhs), elementTypeOf(rhs))) ||
      !isTiled(space, over) || !hasAtLeast(rows, 2) || !hasAtLeast(depth, 2) ||
      !hasAtLeast(columns, kFewestColumns))
    return std::nullopt;

  MatmulLayout layout;
  layout.rows = takeAxis(rows, kMostMinors);
  layout.columns = takeAxis(columns, kMostMinors);
  layout.depth = takeAxis(depth, areStatic(over) ? kMostDepth : kMostDepthPerFrame);
  layout.rows.sequences = findSequences(layout.rows.major, ownRows, rows, space);
  // The tiles of a weight are no single matrix over a longer depth.
  if (!areStatic(over))
    layout.depth.sequences = findSequences(layout.depth.major, over, depth, space);
  layout.outerDepth = parentsFirst(subtract(over, layout.depth.allDims()));
  layout.grid =
      subtract(subtract(space, over), unite(layout.rows.allDims(), layout.columns.dims()));
  return layout;
}

std::optional<MatmulLayout> MatmulLayout::of(MatmulOp op) {
  return of(op.getLhs(), op.getRhs(), toDims(op.getOver()));
}

bool areSiblings(MatmulOp a, MatmulOp b) {
  std::optional<MatmulLayout> first = MatmulLayout::of(a), second = MatmulLayout::of(b);
  return first && second && (a.getLhs() == b.getLhs() || a.getRhs() == b.getRhs()) &&
         elementTypeOf(a) == elementTypeOf(b) && a.getOver() == b.getOver() &&
         isSameSet(dimsOf(a.getLhs()), dimsOf(b.getLhs())) &&
         first->rows.allDims() == second->rows.allDims() &&
         isSameSet(dimsOf(a.getRhs()), dimsOf(b.getRhs())) &&
         first->columns.dims() == second->columns.dims();
}

DimAttr MatmulLayout::findWordDim(Type operand) const {
  Dims dims = withoutUnitDims(depth.dims());
  bool isWhole = !dims.empty() && areStatic(dims) && !depth.sequences &&
                 (dims.size() == 1 || staticVolume(dims.back()) % countPerWord(operand) == 0);
  return isWhole ? dims.back() : DimAttr();
}

bool isMergeOfWords(Value tensor) {
  auto merge = tensor.getDefiningOp<GatherOp>();
  if (!merge || !matchMerge(merge) || merge.getAlong().size() != 2)
    return false;
  DimAttr part = toDims(merge.getAlong()).back();
  int64_t count = countPerWord(elementTypeOf(tensor));
  return count > 1 && part.getSize() == count && dimsOf(merge.getSource()).back() == part;
}

int64_t MatmulLayout::columnTile() const {
  // The least cost per column, where a vector of 16 costs 4 and each group of four vectors 1 more.
  constexpr int64_t kVector = 16, kGroup = 64;
  int64_t inner = columns.inner(), most = columns.major.getSize().value_or(kMostMinors), best = 1;
  most = inner == 1 ? static_cast<int64_t>(llvm::alignTo(most, kVector)) : most;
  auto cost = [&](int64_t tile) {
    return (4 * llvm::divideCeilSigned(tile * inner, kVector)) +
           llvm::divideCeilSigned(tile * inner, kGroup);
  };
  for (int64_t tile = 2; tile <= most && tile * inner <= kMostMinors; ++tile)
    if (cost(tile) * best < cost(best) * tile)
      best = tile;
  // Narrow tiles are shared out more evenly, so one that costs 3% more will do.
  for (int64_t tile = 1; tile < best; ++tile)
    if (tile * inner >= kGroup && cost(tile) * best * 100 <= cost(best) * tile * 103)
      return tile;
  return best;
}

/// Static dims of the grid, such as heads, go next to the columns, with which they are often
/// merged.
static Dims orderResult(DimsRef grid, DimsRef rows, DimsRef columns) {
  Dims outer = llvm::filter_to_vector<6>(grid, [](DimAttr dim) { return !dim.isStatic(); });
  return unite(parentsFirst(unite(unite(outer, rows), grid)), columns);
}

Dims MatmulLayout::resultOrder() const { return orderResult(grid, rows.allDims(), columns.dims()); }
Dims AttentionLayout::resultOrder() const { return orderResult(grid, query, columns); }

std::optional<AttentionLayout> AttentionLayout::of(Value scores, Value values, DimAttr key) {
  Dims space = uniteDims({scores, values}), columns = subtract(dimsOf(values), dimsOf(scores));
  Dims queries = subtract(subtract(dimsOf(scores), dimsOf(values)), parentsIn(space, key));
  if (!isWideFloat(scores) || !isTiled(space, key) || !hasAtLeast(queries, 2) ||
      !areStatic(columns) || staticVolume(columns) > kMostFeatures || columns.empty() ||
      !intersect(columns, parentsIn(space)).empty() ||
      isBoundedByLengths(key, space) != isBoundedByLengths(key, dimsOf(scores)))
    return std::nullopt;
  DimAttr query = *llvm::max_element(queries, [](DimAttr a, DimAttr b) {
    auto rank = [](DimAttr dim) {
      return std::pair(dim.isRagged(), dim.getSize().value_or(kMaxLength));
    };
    return rank(a) < rank(b);
  });
  return AttentionLayout{subtract(dimsOf(scores), {query, key}), query, key, columns};
}

std::optional<AttentionLayout> AttentionLayout::of(AttentionOp op) {
  return of(op.getScores(), op.getValues(), toDims(op.getOver()).front());
}

static std::optional<ScoreProduct> matchProduct(const AttentionLayout &layout, MatmulOp op,
                                                GatherOp shift) {
  constexpr int64_t kLargestStep = 4;
  ScoreProduct product{op, op.getLhs(), op.getRhs(), layout.key, shift};
  if (shift) {
    LinearIndex index(shift.getIndices().front());
    product.column = toDims(shift.getAlong()).front();
    product.queryStep = index.stepAlong(layout.query);
    if (shift.getAlong().size() != 1 || shift.getBounds() == GatherBounds::Clip ||
        index.stepAlong(layout.key) != 1 || product.queryStep < -kLargestStep ||
        product.queryStep > kLargestStep || !isSubset(index.indirectDims(), layout.grid) ||
        llvm::is_contained(product.column.getPer(), layout.query) ||
        llvm::is_contained(unite(layout.grid, layout.query), product.column))
      return std::nullopt;
  }
  if (llvm::is_contained(dimsOf(product.columnSide), layout.query))
    std::swap(product.rowSide, product.columnSide);
  Dims over = toDims(op.getOver());
  auto ownDims = [&](Value side) { return subtract(subtract(dimsOf(side), over), layout.grid); };
  Dims outside = withAncestors(unite(layout.grid, {layout.query, layout.key, product.column}));
  if (!areStatic(over) || staticVolume(over) > kMostFeatures || withoutUnitDims(over).empty() ||
      !intersect(over, outside).empty() || !isWideFloat(op) || !isTiled(over, over) ||
      ownDims(product.rowSide) != Dims{layout.query} ||
      ownDims(product.columnSide) != Dims{product.column})
    return std::nullopt;
  return product;
}

SmallVector<ScoreProduct> AttentionLayout::findProducts(AttentionOp op) const {
  // An op is visited once all its uses are known to be part of the scores.
  SmallVector<ScoreProduct> products;
  DenseMap<Value, unsigned> seenUses;
  SmallVector<Value> pending{op.getScores()};
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    Operation *source = value.getDefiningOp();
    if (!source || source->getBlock() != op->getBlock() || !value.hasNUses(++seenUses[value]))
      continue;
    if (isa<ElementwiseOp, TransposeOp, ExpandDimsOp>(source)) {
      llvm::append_range(pending, source->getOperands());
      continue;
    }
    auto shift = dyn_cast<GatherOp>(source);
    for (bool isInner = static_cast<bool>(shift); isInner && source;) {
      value = source->getOperand(0);
      source = value.hasOneUse() ? value.getDefiningOp() : nullptr;
      isInner = isa_and_nonnull<TransposeOp>(source);
    }
    if (auto matmul = dyn_cast_or_null<MatmulOp>(source))
      if (std::optional<ScoreProduct> product = matchProduct(*this, matmul, shift))
        products.push_back(*product);
  }
  return products;
}

DenseMap<Operation *, AttentionOp> findScoreProducts(Block &block) {
  DenseMap<Operation *, AttentionOp> readers;
  for (auto attention : opsOf<AttentionOp>(block))
    if (std::optional<AttentionLayout> layout = AttentionLayout::of(attention))
      for (const ScoreProduct &product : layout->findProducts(attention))
        readers[product.op] = attention;
  return readers;
}

} // namespace rf
