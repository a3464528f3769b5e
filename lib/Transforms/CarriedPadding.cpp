#include "CarriedPadding.h"

#include "rf/IR/Blocks.h"

namespace rf {

bool isCarried(Value tensor) { return findCarrier(tensor) || tensor.getDefiningOp<WhileOp>(); }

LogicalResult carryPadding(TensorBuilder &b, Value tensor) {
  auto result = dyn_cast<OpResult>(tensor);
  WhileOp loop = result ? cast<WhileOp>(result.getOwner()) : findCarrier(tensor);
  unsigned index = result ? result.getResultNumber() : cast<BlockArgument>(tensor).getArgNumber();
  Value argument = loop.getBody()->getArgument(index);
  Dims ragged = maskedDims(dimsOf(argument), dimsOf(argument));
  if (llvm::any_of(ragged, [&](DimAttr dim) { return isDefinedIn(b.binderOf(dim), loop); }))
    return failure();

  b.moveTo(loop);
  Dims dense;
  for (DimAttr dim : ragged)
    b.bind(dense.emplace_back(b.fresh.create(dim.getName() + ":padded", {})), b.extent(dim));
  for (Operation *user : {loop.getOperation(), loop.getBody()->getTerminator()}) {
    b.moveTo(user);
    user->setOperand(index + 1,
                     b.relabel(user->getOperand(index + 1), ragged, dense, GatherBounds::Unmasked));
  }
  for (Value value : {argument, Value(loop.getResult(index))}) {
    Type before = value.getType();
    Dims dims(dimsOf(value));
    for (auto [dim, padded] : llvm::zip_equal(ragged, dense))
      llvm::replace(dims, dim, padded);
    value.setType(TensorType::get(dims, elementTypeOf(value)));
    b.setInsertionPointAfterValue(value);
    Value view = b.relabel(value, dense, ragged, GatherBounds::InBounds);
    view.setType(before);
    value.replaceAllUsesExcept(view, view.getDefiningOp());
  }
  return success();
}

} // namespace rf
