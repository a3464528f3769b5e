#include "LoopBody.h"

#include "rf/Analysis/Loops.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/Blocks.h"

namespace rf {

/// A shorter sum is computed as fast as it is stored and loaded.
constexpr int64_t kShortestRecordedSum = 16;

Value StepMask::apply(TensorBuilder &b, Value tensor) const {
  Value zero = b.like(tensor, 0);
  return marksActive ? b.where(condition, tensor, zero) : b.where(condition, zero, tensor);
}

bool StepMask::covers(Operation *op) const {
  return llvm::any_of(op->getResults(),
                      [&](Value result) { return isTensor(result) && fits(result); });
}

StepMask StepMask::within(TensorBuilder &b, const StepMask &outer) const {
  auto isActive = [&](const StepMask &mask) {
    return mask.marksActive ? mask.condition : b.apply(ElementwiseKind::LogicalNot, mask.condition);
  };
  return {b.apply(ElementwiseKind::LogicalAnd, {isActive(*this), isActive(outer)})};
}

static bool isAppended(Value tensor) {
  return llvm::any_of(tensor.getUsers(), [](Operation *user) {
    return isa<AppendOp>(user) || (isa<TransposeOp>(user) && isAppended(user->getResult(0)));
  });
}

/// The mask of `where(active, new, old)`, or of a constant in place of an element of a history, if
/// `use` is the new value.
static StepMask matchChoice(OpOperand &use, Block &body) {
  auto where = dyn_cast<WhereOp>(use.getOwner());
  if (!where || where->getBlock() != &body || use.getOperandNumber() == 0)
    return {};
  bool marksActive = &use == &where.getOnTrueMutable();
  Value other = skipTransposes(marksActive ? where.getOnFalse() : where.getOnTrue());
  if (!llvm::is_contained(body.getArguments(), other) && !(getSplat(other) && isAppended(where)))
    return {};
  return {findCondition(where), marksActive};
}

/// Whether each sequence of the results of `op` comes from the same one of its operands, as far as
/// the uses that `count` go.
static bool keepsApart(Operation *op, const StepMask &mask,
                       function_ref<bool(OpOperand &)> counts) {
  auto fits = [&](Value value) { return isTensor(value) && mask.fits(value); };
  // Under the tag of a carried dim, the sequences would be out of sight.
  auto isMaskDim = [&](Value value) {
    return !isTensor(value) && llvm::is_contained(dimsOf(mask.condition), tagOf(value));
  };
  if (auto loop = dyn_cast<WhileOp>(op))
    return llvm::none_of(loop.getInitial(), isMaskDim) &&
           llvm::none_of(loop.getNext(), isMaskDim) &&
           llvm::all_of(*loop.getBody(), [&](Operation &inner) {
             auto reads = [&](OpOperand &use) { return fits(use.get()) && counts(use); };
             bool isIdle = !isa<WhileOp>(inner) && llvm::none_of(inner.getOpOperands(), reads);
             return isa<YieldOp>(inner) || isIdle || keepsApart(&inner, mask, counts);
           });
  auto runsAlong = [&](StringRef name) {
    auto dims = op->getAttrOfType<ArrayAttr>(name);
    return dims && !intersect(toDims(dims), dimsOf(mask.condition)).empty();
  };
  return !runsAlong("along") && !runsAlong("over") && !runsAlong("into") &&
         llvm::all_of(op->getResults(), fits);
}

StepMasks findStepMasks(Block &body, function_ref<bool(OpOperand &)> counts) {
  StepMasks masks;
  for (Operation &op : llvm::reverse(body)) {
    SmallVector<StepMask> wanted;
    for (OpOperand &use : op.getUses())
      if (counts(use))
        wanted.push_back(
            masks.lookup_or(body.findAncestorOpInBlock(*use.getOwner()), matchChoice(use, body)));
    if (!wanted.empty() && wanted[0] && llvm::all_equal(wanted) &&
        keepsApart(&op, wanted[0], counts))
      masks[&op] = wanted[0];
  }
  return masks;
}

bool leadsTo(OpOperand &use, const SetVector<Value> &reached) {
  Operation *user = use.getOwner();
  if (auto loop = dyn_cast<WhileOp>(isa<YieldOp>(user) ? user->getParentOp() : user))
    return use.getOperandNumber() > 0 &&
           reached.contains(loop.getBody()->getArgument(use.getOperandNumber() - 1));
  return llvm::any_of(user->getResults(), [&](Value result) { return reached.contains(result); });
}

SetVector<Value> findReached(const Backward &sweep, WhileOp loop) {
  SetVector<Value> reached;
  auto reach = [&](Value value) {
    if (sweep.needs(value))
      reached.insert(value);
  };
  for (OpResult result : loop.getResults())
    if (sweep.gradientOf(result))
      reach(loop.getBody()->getArgument(result.getResultNumber()));
  for (size_t done = 0; done < reached.size();) {
    Value value = reached[done++];
    if (!isDefinedIn(value, loop))
      continue;
    if (WhileOp carrier = findCarrier(value)) {
      unsigned index = cast<BlockArgument>(value).getArgNumber();
      reach(carrier.getNext()[index]);
      if (carrier != loop)
        reach(carrier.getInitial()[index]);
    } else if (auto inner = value.getDefiningOp<WhileOp>()) {
      reach(inner.getBody()->getArgument(cast<OpResult>(value).getResultNumber()));
    } else {
      llvm::for_each(value.getDefiningOp()->getOperands(), reach);
    }
  }
  return reached;
}

SmallVector<AppendOp> findAppends(BlockArgument argument) {
  WhileOp loop = findCarrier(argument);
  auto last = skipTransposes(loop.getNext()[argument.getArgNumber()]).getDefiningOp<AppendOp>();
  if (!last || findGrownArgument(last) != argument)
    return {};
  SmallVector<AppendOp> appends;
  for (AppendOp op = last; op; op = op.getSource().getDefiningOp<AppendOp>())
    appends.insert(appends.begin(), op);
  ValueRange arguments = loop.getBody()->getArguments();
  DimAttr grown = grownDim(appends);
  auto isCarried = [&](DimAttr dim) {
    return llvm::is_contained(arguments.getTypes(), DimType::get(dim.getContext(), dim));
  };
  if (llvm::filter_to_vector<6>(dimsOf(argument), isCarried) != Dims{grown} ||
      carryDims(grown, arguments, loop.getNext()) != toDims(last.getInto()))
    return {};
  return appends;
}

bool countsSteps(BlockArgument argument) {
  WhileOp loop = findCarrier(argument);
  unsigned index = argument.getArgNumber();
  auto sum = skipTransposes(loop.getNext()[index]).getDefiningOp<CombineOp>();
  return sum && sum.getKind() == ElementwiseKind::Add && dimsOf(sum).empty() &&
         skipTransposes(sum.getLhs()) == argument && getIntegerSplat(sum.getRhs()) == 1 &&
         getIntegerSplat(skipTransposes(loop.getInitial()[index])) == 0;
}

Value findRecordedProduct(MatmulOp op) {
  // Without weights, the result may be as large as the scores of an attention.
  if ((!areStatic(dimsOf(op.getLhs())) && !areStatic(dimsOf(op.getRhs()))) ||
      staticVolume(toDims(op.getOver())) < kShortestRecordedSum)
    return {};
  // What is added to the product is then not needed either.
  Value value = op;
  while (value.hasOneUse()) {
    Operation *user = *value.user_begin();
    auto sum = dyn_cast<CombineOp>(user);
    bool isLinear = isa<TransposeOp>(user) || (sum && sum.getKind() == ElementwiseKind::Add);
    if (!isLinear || user->getBlock() != op->getBlock() ||
        !isSameSet(dimsOf(user->getResult(0)), dimsOf(op)))
      break;
    value = user->getResult(0);
  }
  return value;
}

} // namespace rf
