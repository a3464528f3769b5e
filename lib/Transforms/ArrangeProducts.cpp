#include "rf/Analysis/Products.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/ProgramPass.h"
#include "rf/Transforms/Passes.h"
#include "rf/Transforms/TensorBuilder.h"

namespace rf {
#define GEN_PASS_DEF_ARRANGEPRODUCTS
#include "rf/TransformsPasses.h.inc"

namespace {

class Arranger {
public:
  explicit Arranger(func::FuncOp function) : b(function), constants(findConstants(function)) {}

  /// Weights make the best columns, and other tensors whose own dims are static the second best.
  void orient(MatmulOp op) const {
    Dims over = toDims(op.getOver());
    auto merit = [&](Value rows, Value columns) {
      return std::tuple(constants.contains(columns),
                        MatmulLayout::of(rows, columns, over).has_value(),
                        areStatic(subtract(dimsOf(columns), dimsOf(rows))));
    };
    if (Value lhs = op.getLhs(), rhs = op.getRhs(); merit(rhs, lhs) > merit(lhs, rhs))
      op->setOperands({rhs, lhs});
  }

  /// The last summed dim should be one that the rows have in whole, contiguous vectors.
  void orderDepth(MatmulOp op) {
    constexpr int64_t kShort = 8, kLong = 16;
    Dims over = toDims(op.getOver());
    if (Renamed rows(op.getLhs()); !rows.tensor.getDefiningOp<GatherOp>())
      over = intersect(rows.dims, over);
    auto sizeOf = [](DimAttr dim) { return dim.getSize().value_or(kMaxLength); };
    if (llvm::any_of(over, [&](DimAttr dim) { return sizeOf(dim) >= kLong; }))
      while (sizeOf(over.back()) < kShort)
        over.insert(over.begin(), over.pop_back_val());
    op.setOverAttr(b.dimsAttr(over));
  }

  void pack(MatmulOp op) {
    std::optional<MatmulLayout> layout = MatmulLayout::of(op);
    if (!layout || !constants.contains(op.getRhs()) || constants.contains(op))
      return;
    Dims inner = unite(layout->depth.dims(), layout->columns.dims());
    if (dimsOf(op.getRhs()).size() + 1 > kMaxRank)
      return;
    Value &packed = packings[{op.getRhs(), b.dimsAttr(inner), layout->columns.major}];
    Operation *place = op;
    while (isa<WhileOp>(place->getParentOp()) && isAvailableAt(op.getRhs(), place->getParentOp()))
      place = place->getParentOp();
    b.moveTo(place);
    if (!b.canUse(packed))
      packed = cutIntoTiles(op.getRhs(), *layout);
    op.getRhsMutable().set(packed);
  }

private:
  /// The same weights, as a merge of tiles whose elements follow each other as a kernel reads them.
  Value cutIntoTiles(Value weights, const MatmulLayout &layout) {
    DimAttr major = layout.columns.major;
    int64_t size = major.getSize().value_or(0), width = layout.columnTile();
    DimAttr tile = b.fresh.createStatic("tile", llvm::divideCeilSigned(size, width));
    DimAttr lane = b.fresh.createStatic("lane", width);
    Type word = b.getI64Type();
    Value index = b.add(b.mul(b.iota(tile, word), b.extent(lane)), b.iota(lane, word));
    Value tiles = b.gather(weights, index, major,
                           size % width == 0 ? GatherBounds::InBounds : GatherBounds::Unchecked);
    Dims inner = unite(unite(unite(tile, layout.depth.dims()), lane), layout.columns.minors);
    tiles.setType(
        TensorType::get(unite(subtract(dimsOf(tiles), inner), inner), elementTypeOf(tiles)));

    auto indices = llvm::map_to_vector(
        ArrayRef{ElementwiseKind::FloorDiv, ElementwiseKind::Mod}, [&](ElementwiseKind kind) {
          Value part = b.apply(kind, {b.iota(major, word), b.extent(lane)});
          part.getDefiningOp<CombineOp>().setUnchecked(true);
          return part;
        });
    return b.gather(tiles, indices, {tile, lane}, GatherBounds::InBounds);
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
      if (packWeights && !scoreProducts.contains(matmul))
        arranger.pack(matmul);
    }
  }
};

} // namespace
} // namespace rf
