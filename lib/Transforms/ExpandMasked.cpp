//===- ExpandMasked.cpp - Masked select and scatter as gathers ------------===//
#include "rf/Analysis/Views.h"
#include "rf/Transforms/ViewBuilder.h"

namespace rf {
using Kind = ElementwiseKind;

/// A stable sort of the mask puts the selected positions first, in their order.
void expand(ViewBuilder &b, MaskedSelectOp op) {
  Dims along = toDims(op.getAlong()), into = toDims(op.getInto());
  // A sort cannot give more positions than static dims have.
  if (areStatic(unite(along, into)) && staticVolume(along) < staticVolume(into))
    into = {b.fresh.createStatic("selected", staticVolume(along))};
  // Each list ends at its own length, so the mask needs the dims that those vary over.
  Value mask = op.getMask();
  if (isBoundedByLengths(into[0], dimsOf(op)))
    mask = b.expandTo(mask, unite(dimsOf(mask), into[0].getPer()));
  Dims dims = unite(subtract(dimsOf(mask), along), into);
  auto sort = SortOp::create(b, TensorType::get(dims, b.getI1Type()),
                             SmallVector<Type>(along.size(), TensorType::get(dims, b.getI64Type())),
                             mask, op.getAlong(), b.dimsAttr(into), op.getDims(),
                             /*descending=*/true, DenseI64ArrayAttr());
  Dims read;
  SmallVector<Value> positions;
  for (auto [dim, position] : llvm::zip_equal(along, sort.getPositions()))
    if (llvm::is_contained(dimsOf(op.getSource()), dim)) {
      read.push_back(dim);
      positions.push_back(position);
    }
  Value elements = b.gather(op.getSource(), positions, read, GatherBounds::Unchecked);
  elements = b.where(sort.getValues(), elements, b.like(elements, 0));
  b.replace(op, b.relabel(elements, into, toDims(op.getInto()), GatherBounds::Unchecked));
}

static void checkCount(ViewBuilder &b, MaskedScatterOp op, Value count, StringRef origin) {
  DimAttr along = toDims(op.getAlong())[0];
  Value lacking = b.sub(count, b.end(along, dimsOf(op.getSource()), /*isUnmasked=*/false));
  lacking = b.reduce(ReduceMode::Max, lacking, dimsOf(lacking));
  std::string before = ("the mask" + origin + " selects ").str();
  std::string after = " more positions than " + describe(along) + " has";
  AssertOp::create(b, b.apply(Kind::LessEqual, {lacking, b.index(0)}),
                   b.getStrArrayAttr({before, after}), lacking);
}

/// A selected position reads the element whose number is the count of those before it. That count
/// has one running sum per dim, so it touches no padding.
void expand(ViewBuilder &b, MaskedScatterOp op) {
  std::string origin = InputOrigins(op->getParentOfType<func::FuncOp>()).describe(op.getMask());
  Dims into = toDims(op.getInto());
  Value mask = op.getMask();
  // These tests fold away unless something reads the result's padding.
  for (DimAttr dim : maskedDims(dimsOf(mask), into))
    mask = b.apply(Kind::LogicalAnd, {mask, b.apply(Kind::Less, {b.positions(dim), b.size(dim)})});
  Value count = b.cast(mask, b.getI64Type()), number = b.index(0);
  for (DimAttr dim : llvm::reverse(into)) {
    Value sums = CumsumOp::create(b, count.getType(), count, b.dimsAttr(dim), DenseI64ArrayAttr());
    number = b.plus(number, b.sub(sums, dim == into.back() ? b.index(1) : count));
    count = b.reduce(ReduceMode::Sum, count, dim);
  }
  checkCount(b, op, count, origin);
  Value elements = b.gather(op.getSource(), number, toDims(op.getAlong()), GatherBounds::Unchecked);
  b.replace(op, b.where(mask, elements, op.getBackup() ? op.getBackup() : b.like(elements, 0)));
}

} // namespace rf
