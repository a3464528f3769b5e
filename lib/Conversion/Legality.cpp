#include "Legality.h"

#include "rf/Analysis/Loops.h"
#include "rf/Analysis/Products.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/DTypes.h"
#include "rf/IR/Signature.h"
#include "rf/Kernels/Stage.h"

#include "mlir/Transforms/RegionUtils.h"

namespace rf {

static LogicalResult verifyProducts(KernelOp kernel, DimsRef allMembers) {
  auto products = llvm::filter_to_vector(llvm::make_pointer_range(*kernel.getBody()), isProduct);
  if (products.empty())
    return success();
  Operation *last = products.back();
  DenseMap<Operation *, AttentionOp> scoreProducts = findScoreProducts(*kernel.getBody());
  auto fits = [&](Operation *op) {
    if (auto attention = dyn_cast<AttentionOp>(last))
      return op == last ? AttentionLayout::of(attention).has_value()
                        : scoreProducts.lookup(op) == attention;
    return isa<MatmulOp>(op) && isa<MatmulOp>(products.front()) &&
           areSiblings(cast<MatmulOp>(products.front()), cast<MatmulOp>(op));
  };
  for (Operation &op : *kernel.getBody()) {
    if (!isStored(&op))
      continue;
    bool isKeep = isa<KeepOp>(op);
    auto isInPlace = [&](const Read &read) {
      Operation *source = Value(read.tensor).getDefiningOp();
      return !source || source->getBlock() != kernel.getBody() ||
             (isKeep ? read.gathered.empty() : scoreProducts.contains(source));
    };
    if (!(isKeep ? isSameSet(dimsOf(op.getResult(0)), dimsOf(last->getResult(0))) : fits(&op)) ||
        !llvm::all_of(Stage(&op).reads, isInPlace))
      return op.emitOpError(
          "does not fit the tiles of its kernel; run --rf-to-core and --rf-form-kernels");
  }
  for (DimAttr members : allMembers)
    for (Operation *op : products)
      if (llvm::is_contained(withAncestors(uniteDims(op->getOperands())), members))
        return op->emitOpError() << "cannot run over " << describe(members)
                                 << ", which rf.bucketize binds";
  return success();
}

static LogicalResult verifyAtLoad(KernelOp kernel) {
  if (!isa<func::FuncOp>(kernel->getParentOp()))
    return kernel.emitOpError("runs at load, so it cannot be in a loop");
  SetVector<Value> read;
  getUsedValuesDefinedAbove(kernel.getRegion(), read);
  for (Value value : read) {
    auto source = value.getDefiningOp<KernelOp>();
    auto argument = dyn_cast<BlockArgument>(value);
    if (!(source && source.getAtLoad()) && !(argument && isConstantWeight(argument)))
      return kernel.emitOpError("runs at load, but reads more than weights");
  }
  if (llvm::any_of(kernel.getResults(), [](Value result) {
        return llvm::any_of(result.getUsers(),
                            [](Operation *user) { return !isa<KernelOp>(user->getParentOp()); });
      }))
    return kernel.emitOpError("runs at load, so only kernels may read its results");
  return success();
}

static LogicalResult verifyKernel(KernelOp kernel, DimsRef allMembers) {
  Dims parallel = toDims(kernel.getParallel());
  if (kernel.getNumResults() == 0)
    return kernel.emitOpError("has no results");
  for (Operation &op : *kernel.getBody()) {
    if (!isCore(op))
      return op.emitOpError("is not a core op; run --rf-to-core first");
    if (isStored(&op))
      for (const Read &read : Stage(&op).reads)
        if (Dims crossed = intersect(read.gathered, parallel);
            Value(read.tensor).getParentBlock() == kernel.getBody() && !crossed.empty())
          return op.emitOpError() << "gathers along " << describe(crossed[0])
                                  << " from what other tasks of its kernel store";
  }
  return success(succeeded(verifyProducts(kernel, allMembers)) &&
                 (!kernel.getAtLoad() || succeeded(verifyAtLoad(kernel))));
}

static LogicalResult verifyLoop(WhileOp loop, DimsRef allMembers) {
  auto fail = [](Operation *op) {
    return op->emitOpError("is not laid out for a loop; run --rf-to-core and --rf-form-kernels");
  };
  for (auto append : loop.getOps<AppendOp>())
    if (DimsRef source = dimsOf(append.getSource());
        !findGrownArgument(append) || source.front() != append.getAlong()[0] ||
        dimsOf(append).drop_front() != source.drop_front())
      return fail(append);

  ValueRange arguments = loop.getBody()->getArguments();
  for (BlockArgument argument : loop.getBody()->getArguments()) {
    unsigned index = argument.getArgNumber();
    for (ValueRange others :
         std::array<ValueRange, 3>{loop.getInitial(), loop.getNext(), loop.getResults()}) {
      Value other = others[index];
      Dims dims = withAncestors(isTensor(other) ? dimsOf(other) : DimsRef(tagOf(other)));
      if (Dims(axesOf(other)) != carryDims(axesOf(argument), arguments, others) ||
          !intersect(dims, allMembers).empty())
        return fail(loop);
    }
    auto isStoredIn = [](Value tensor, Block *block) {
      return tensor.getDefiningOp<KernelOp>() && tensor.getParentBlock() == block;
    };
    Value initial = loop.getInitial()[index], next = loop.getNext()[index];
    if (isTensor(argument) &&
        (!isStoredIn(initial, loop->getBlock()) || !initial.hasOneUse() ||
         (!growsInPlace(argument) &&
          (!isStoredIn(next, loop.getBody()) || llvm::count(loop.getNext(), next) > 1))))
      return fail(loop);
  }
  return success();
}

static LogicalResult verifyResults(func::FuncOp function, DimsRef allMembers) {
  Operation *terminator = function.front().getTerminator();
  for (Value value : terminator->getOperands()) {
    if (!value.getDefiningOp<KernelOp>() || llvm::count(terminator->getOperands(), value) > 1)
      return terminator->emitOpError("needs distinct results of kernels");
    for (DimAttr members : allMembers)
      if (llvm::is_contained(withAncestors(dimsOf(value)), members))
        return terminator->emitOpError() << "cannot return a tensor over " << describe(members)
                                         << ", which rf.bucketize binds";
  }
  return success();
}

LogicalResult verifyPlanned(func::FuncOp function, bool isForGPU) {
  if (failed(verifyProgram(function)) || failed(verifyPause(function)))
    return failure();
  Dims allMembers;
  for (auto bucketize : opsOf<BucketizeOp>(function))
    allMembers.push_back(tagOf(bucketize.getMembers()));
  for (SmallVector<Operation *> ops = opsOf(function);
       Operation &op : llvm::make_pointee_range(ops)) {
    if (!hasSlots(&op) &&
        !isa<BindDimOp, StaticDimOp, AssertOp, PauseOp, AppendOp, YieldOp, func::ReturnOp>(op))
      return op.emitOpError(
          "is not in a kernel; a program needs all its ops in kernels, or else --rf-form-kernels");
    if (isa<AppendOp>(op) && !isa<WhileOp>(op.getParentOp()))
      return op.emitOpError("is not in a loop; run --rf-to-core first");
    if (auto bind = dyn_cast<BindDimOp>(op))
      if (Value lengths = bind.getLengths();
          !lengths.getDefiningOp<KernelOp>() || !elementTypeOf(lengths).isInteger(64) ||
          dimsOf(lengths) != tagOf(bind).getPer() ||
          llvm::any_of(lengths.getUsers(), llvm::IsaPred<func::ReturnOp>))
        return op.emitOpError(
            "needs i64 lengths that a kernel stores for it in the order of `per`");
    if (auto kernel = dyn_cast<KernelOp>(op); kernel && kernel.getAtLoad() && isForGPU)
      return op.emitOpError("cannot run at load on a GPU; use --rf-form-kernels=at-load=false");
    if (auto kernel = dyn_cast<KernelOp>(op); kernel && failed(verifyKernel(kernel, allMembers)))
      return failure();
    if (auto loop = dyn_cast<WhileOp>(op); loop && failed(verifyLoop(loop, allMembers)))
      return failure();
    if (hasSlots(&op) && !op.hasAttr("slots"))
      return op.emitOpError("has no slots; run --rf-plan-memory first");
  }
  return verifyResults(function, allMembers);
}

} // namespace rf
