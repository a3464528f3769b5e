#include "CarriedValues.h"

#include "rf/Analysis/Loops.h"

using namespace mlir;

namespace rf {

/// Kernels and loops take any order, while other ops go on seeing the old one.
static void reorder(Value tensor, DimsRef order) {
  OpBuilder b(tensor.getContext());
  for (OpOperand &use : llvm::make_early_inc_range(tensor.getUses()))
    if (Operation *user = use.getOwner();
        !isInlined(user) && !isStored(user) && !isa<WhileOp, YieldOp, AppendOp>(user)) {
      b.setInsertionPoint(user);
      use.set(TransposeOp::create(b, user->getLoc(), tensor.getType(), tensor));
    }
  tensor.setType(TensorType::get(order, elementTypeOf(tensor)));
}

/// A tensor grows along its outermost dim, so that what it holds stays where it is.
static void chooseOrders(WhileOp loop) {
  for (auto gather : loop.getOps<GatherOp>())
    for (Value source = gather.getSource(); DimAttr dim : Dims(dimsOf(source)))
      if (findCarrier(source) == loop && sharesIndices(gather, dim))
        reorder(source, unite(subtract(dimsOf(source), dim), dim));
  for (auto append : loop.getOps<AppendOp>()) {
    Value source = append.getSource();
    Dims along = toDims(append.getAlong()), kept = subtract(dimsOf(source), along[0]);
    reorder(source, unite(along[0], kept));
    reorder(append, unite(toDims(append.getInto()), kept));
  }
}

void keepCarriedValues(WhileOp loop) {
  chooseOrders(loop);
  ValueRange arguments = loop.getBody()->getArguments();
  for (auto [argument, result] : llvm::zip_equal(arguments, loop.getResults()))
    if (isTensor(argument))
      reorder(result, carryDims(dimsOf(argument), arguments, loop.getResults()));

  for (Operation *user : {loop.getOperation(), loop.getBody()->getTerminator()}) {
    OpBuilder b(user);
    auto keep = [&](OpOperand &use, DimsRef order) {
      Value value = use.get();
      use.set(
          KeepOp::create(b, value.getLoc(), TensorType::get(order, elementTypeOf(value)), value));
    };
    keep(user->getOpOperand(0), {});
    for (BlockArgument argument : loop.getBody()->getArguments())
      if (isTensor(argument) && (user == loop || !growsInPlace(argument)))
        keep(user->getOpOperand(argument.getArgNumber() + 1),
             carryDims(dimsOf(argument), arguments, user->getOperands().drop_front()));
  }
}

bool isInitialValue(Value kept) { return llvm::any_of(kept.getUsers(), llvm::IsaPred<WhileOp>); }

} // namespace rf
