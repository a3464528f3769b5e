#include "rf/Analysis/Loops.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/DTypes.h"

using namespace mlir;

namespace rf {

BlockArgument findGrownArgument(AppendOp op) {
  for (;;) {
    Value source = op.getSource();
    auto appends = [](OpOperand &use) {
      return isa<AppendOp>(use.getOwner()) && use.getOperandNumber() == 0;
    };
    if (source.getParentBlock() != op->getBlock() || llvm::count_if(source.getUses(), appends) > 1)
      return {};
    if (findCarrier(source))
      return cast<BlockArgument>(source);
    auto earlier = source.getDefiningOp<AppendOp>();
    if (!earlier || earlier.getInto()[0] != op.getAlong()[0])
      return {};
    op = earlier;
  }
}

bool growsInPlace(BlockArgument carried) {
  WhileOp loop = findCarrier(carried);
  auto append = loop.getNext()[carried.getArgNumber()].getDefiningOp<AppendOp>();
  return append && findGrownArgument(append) == carried &&
         carryDims(dimsOf(carried), loop.getBody()->getArguments(), loop.getNext()) ==
             Dims(dimsOf(append));
}

bool runsOnce(WhileOp loop) {
  auto again = dyn_cast_or_null<BoolAttr>(getSplat(loop.getNextCondition()));
  return again && !again.getValue();
}

Value findCondition(WhereOp op) {
  Value condition = op.getCondition();
  while (isa_and_nonnull<TransposeOp, ExpandDimsOp>(condition.getDefiningOp()))
    condition = condition.getDefiningOp()->getOperand(0);
  return condition;
}

Dims findSwitches(Block &block) {
  Dims dims;
  for (auto bind : opsOf<BindDimOp>(block)) {
    Value lengths = bind.getLengths();
    if (auto kernel = lengths.getDefiningOp<KernelOp>())
      lengths =
          kernel.getBody()->getTerminator()->getOperand(cast<OpResult>(lengths).getResultNumber());
    while (!isBool(elementTypeOf(lengths)) &&
           isa_and_nonnull<CastOp, KeepOp>(lengths.getDefiningOp()))
      lengths = lengths.getDefiningOp()->getOperand(0);
    if (isBool(elementTypeOf(lengths)))
      dims.push_back(tagOf(bind));
  }
  return dims;
}

bool sharesIndices(GatherOp op, DimAttr dim) {
  DimsRef source = dimsOf(op.getSource());
  Dims along = toDims(op.getAlong());
  return llvm::is_contained(subtract(source, along), dim) && !matchMerge(op) &&
         isSameSet(withoutUnitDims(subtract(source, along)), dim) &&
         !llvm::is_contained(withAncestors(uniteDims(op.getIndices())), dim) &&
         llvm::any_of(op.getIndices(),
                      [](Value indices) { return !LinearIndex(indices).indirectDims().empty(); });
}

} // namespace rf
