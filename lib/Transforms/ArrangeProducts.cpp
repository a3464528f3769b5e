#include "rf/Analysis/Narrowing.h"
#include "rf/Analysis/Products.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/ProgramPass.h"
#include "rf/Transforms/Passes.h"
#include "rf/Transforms/TensorBuilder.h"

namespace rf {
#define GEN_PASS_DEF_ARRANGEPRODUCTS
#include "rf/TransformsPasses.h.inc"

namespace {

/// The innermost dim of the result of the program that `product` leads to, else its own.
DimAttr findStoredLast(Value product) {
  while (product.hasOneUse() && isa<TransposeOp, ElementwiseOp>(*product.user_begin()) &&
         isSameSet(dimsOf(product.user_begin()->getResult(0)), dimsOf(product)))
    product = product.user_begin()->getResult(0);
  Dims dims = withoutUnitDims(dimsOf(product));
  return dims.empty() ? DimAttr() : dims.back();
}

/// Rotates `dims` until the last has whole vectors, if any has.
Dims withLongDimLast(Dims dims) {
  constexpr int64_t kShort = 8, kLong = 16;
  auto sizeOf = [](DimAttr dim) { return dim.getSize().value_or(kMaxLength); };
  if (llvm::any_of(dims, [&](DimAttr dim) { return sizeOf(dim) >= kLong; }))
    while (sizeOf(dims.back()) < kShort)
      dims.insert(dims.begin(), dims.pop_back_val());
  return dims;
}

bool endsWith(DimsRef order, DimsRef outer, DimsRef inner) {
  Dims run = withoutUnitDims(inner);
  return isRunIn(outer, order) &&
         DimsRef(withoutUnitDims(order)).take_back(run.size()) == DimsRef(run);
}

class Arranger {
public:
  explicit Arranger(func::FuncOp function) : b(function), constants(findConstants(function)) {}

  /// Weights make the best columns, and other tensors whose own dims are static the second best.
  /// A sum over frames, as for the gradient of a weight, takes windows as its rows, and otherwise
  /// the order in which its result is stored.
  void orient(MatmulOp op) const {
    if (elementTypeOf(op.getLhs()) != elementTypeOf(op.getRhs()))
      return;
    Dims over = toDims(op.getOver());
    bool sumsFrames = !areStatic(over) && areStatic(dimsOf(op));
    auto merit = [&](Value rows, Value columns) {
      Dims own = subtract(dimsOf(columns), dimsOf(rows));
      return std::tuple(constants.contains(columns),
                        MatmulLayout::of(rows, columns, over).has_value(), areStatic(own),
                        sumsFrames && isWindows(rows),
                        sumsFrames && llvm::is_contained(own, findStoredLast(op)));
    };
    if (Value lhs = op.getLhs(), rhs = op.getRhs(); merit(rhs, lhs) > merit(lhs, rhs))
      op->setOperands({rhs, lhs});
  }

  /// The last summed dim should be one that the rows have in whole, contiguous vectors.
  void orderDepth(MatmulOp op) {
    Dims over = toDims(op.getOver());
    if (!findGather(op.getLhs()))
      over = intersect(Renamed(op.getLhs()).dims, over);
    op.setOverAttr(b.dimsAttr(withLongDimLast(over)));
  }

  /// The same for the rows of a sum over frames, along which its windows are put together.
  void orderWindows(MatmulOp op) {
    Value rows = op.getLhs();
    Dims own = subtract(dimsOf(rows), dimsOf(op.getRhs()));
    if (areStatic(toDims(op.getOver())) || !areStatic(own) || !isWindows(rows))
      return;
    b.moveTo(op);
    Dims order = unite(subtract(dimsOf(rows), own), withLongDimLast(own));
    op.getLhsMutable().set(
        TransposeOp::create(b, TensorType::get(order, elementTypeOf(rows)), rows));
  }

  void pack(MatmulOp op) {
    std::optional<MatmulLayout> layout = MatmulLayout::of(op);
    Operation *place = op;
    while (isa<WhileOp>(place->getParentOp()) && isAvailableAt(op.getRhs(), place->getParentOp()))
      place = place->getParentOp();
    if (!layout || constants.contains(op) ||
        (!constants.contains(op.getRhs()) && !isWorthPackingInCalls(op, *layout, place != op)))
      return;
    Dims inner = unite(layout->depth.dims(), layout->columns.dims());
    if (dimsOf(op.getRhs()).size() + (hasNarrowOperands(op) ? 2 : 1) > kMaxRank ||
        (hasNarrowOperands(op) && !layout->findWordDim(elementTypeOf(op.getRhs()))))
      return;
    Value &packed = packings[{op.getRhs(), b.dimsAttr(inner), layout->columns.major}];
    b.moveTo(place);
    if (!b.canUse(packed))
      packed = cutIntoTiles(op.getRhs(), *layout);
    op.getRhsMutable().set(packed);
  }

private:
  /// A task copies a matrix quickly, but a filter only element by element. And a loop would
  /// transpose a matrix in each iteration, or convert it.
  static bool isWorthPackingInCalls(MatmulOp op, const MatmulLayout &layout, bool isInvariant) {
    Dims order = Renamed(op.getRhs()).dims, down = layout.depth.dims(),
         across = layout.columns.dims();
    return areStatic(order) && (isInvariant || !areStatic(layout.rows.allDims())) &&
           (!endsWith(order, down, across) || (isInvariant && hasNarrowOperands(op))) &&
           (isInvariant || !endsWith(order, across, down));
  }

  /// A dim as pieces of equal size, of which the last may be filled up with zeros.
  struct Cut {
    DimAttr whole, outer, inner;
  };

  Cut cut(Value &tensor, DimAttr whole, int64_t width, StringRef outerName, StringRef innerName) {
    int64_t size = staticVolume(whole);
    DimAttr outer = b.fresh.createStatic(outerName, llvm::divideCeilSigned(size, width));
    DimAttr inner = b.fresh.createStatic(innerName, width);
    Type type = b.getI64Type();
    Value index = b.add(b.mul(b.iota(outer, type), b.extent(inner)), b.iota(inner, type));
    tensor = b.gather(tensor, index, whole,
                      size % width == 0 ? GatherBounds::InBounds : GatherBounds::Unchecked);
    return {whole, outer, inner};
  }

  Value merge(Value tensor, const Cut &pieces) {
    auto indices = llvm::map_to_vector(
        ArrayRef{ElementwiseKind::FloorDiv, ElementwiseKind::Mod}, [&](ElementwiseKind kind) {
          Value part =
              b.apply(kind, {b.iota(pieces.whole, b.getI64Type()), b.extent(pieces.inner)});
          part.getDefiningOp<CombineOp>().setUnchecked(true);
          return part;
        });
    return b.gather(tensor, indices, {pieces.outer, pieces.inner}, GatherBounds::InBounds);
  }

  /// The same weights, as a merge of tiles whose elements follow each other as a kernel reads them.
  Value cutIntoTiles(Value weights, const MatmulLayout &layout) {
    Type element = elementTypeOf(weights);
    Cut columns = cut(weights, layout.columns.major, layout.columnTile(), "tile", "lane");
    Dims order = unite(unite(unite(columns.outer, layout.depth.dims()), columns.inner),
                       layout.columns.minors);
    std::optional<Cut> words;
    if (countPerWord(element) > 1) {
      words = cut(weights, layout.findWordDim(element), countPerWord(element), "word", "part");
      llvm::replace(order, words->whole, words->outer);
      order.push_back(words->inner);
    }
    weights.setType(TensorType::get(unite(subtract(dimsOf(weights), order), order), element));
    return merge(words ? merge(weights, *words) : weights, columns);
  }

  TensorBuilder b;
  DenseSet<Value> constants;
  DenseMap<std::tuple<Value, ArrayAttr, DimAttr>, Value> packings;
};

struct ArrangeProducts final : ProgramPass<impl::ArrangeProductsBase<ArrangeProducts>> {
  using ProgramPass::ProgramPass;

  void runOnProgram(func::FuncOp function) override {
    Arranger arranger(function);
    DenseMap<Operation *, AttentionOp> scoreProducts = findScoreProducts(function.front());
    for (auto matmul : opsOf<MatmulOp>(function)) {
      arranger.orient(matmul);
      arranger.orderDepth(matmul);
      arranger.orderWindows(matmul);
      if (packWeights && !scoreProducts.contains(matmul))
        arranger.pack(matmul);
    }
  }
};

} // namespace
} // namespace rf
