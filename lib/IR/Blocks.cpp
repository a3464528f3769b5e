#include "rf/IR/Blocks.h"

using namespace mlir;

namespace rf {

static void collect(Block &block, SmallVectorImpl<Operation *> &ops) {
  for (Operation &op : block) {
    ops.push_back(&op);
    if (isControl(&op))
      for (Region &region : op.getRegions())
        collect(region.front(), ops);
  }
}

SmallVector<Operation *> opsOf(Block &block) {
  SmallVector<Operation *> ops;
  collect(block, ops);
  return ops;
}

SmallVector<Block *> blocksOf(func::FuncOp function) {
  SmallVector<Block *> blocks{&function.front()};
  for (Operation *op : llvm::filter_to_vector(opsOf(function), isControl))
    for (Region &region : op->getRegions())
      blocks.push_back(&region.front());
  return blocks;
}

SmallVector<Value> dimValuesOf(func::FuncOp function) {
  SmallVector<Value> values;
  auto add = [&](ValueRange more) {
    llvm::copy_if(more, std::back_inserter(values), std::not_fn(isTensor));
  };
  add(function.getArguments());
  for (Operation *op : opsOf(function)) {
    if (auto loop = dyn_cast<WhileOp>(op))
      add(loop.getBody()->getArguments());
    add(op->getResults());
  }
  return values;
}

bool isAvailableAt(Value value, Operation *op) {
  Operation *sibling = value.getParentBlock()->findAncestorOpInBlock(*op);
  return sibling && (isa<BlockArgument>(value) || value.getDefiningOp()->isBeforeInBlock(sibling));
}

WhileOp findCarrier(Value value) {
  return isa<BlockArgument>(value) ? dyn_cast<WhileOp>(value.getParentBlock()->getParentOp())
                                   : WhileOp();
}

Dims carryDims(DimsRef dims, ValueRange carried, ValueRange others) {
  return llvm::map_to_vector<6>(dims, [&](DimAttr dim) {
    const auto found = llvm::find(carried.getTypes(), DimType::get(dim.getContext(), dim));
    return found == carried.getTypes().end()
               ? dim
               : tagOf(others[std::distance(carried.getTypes().begin(), found)]);
  });
}

} // namespace rf
