#include "rf/Autodiff/Pause.h"

#include "rf/IR/Blocks.h"
#include "rf/IR/DTypes.h"
#include "rf/IR/Signature.h"

namespace rf {

/// The values to which `value` passes its gradient on, if they hold floats.
static SmallVector<Value> findPredecessors(Value value) {
  if (WhileOp loop = findCarrier(value))
    return {loop.getResult(cast<BlockArgument>(value).getArgNumber())};
  auto result = dyn_cast<OpResult>(value);
  if (!result)
    return {};
  unsigned index = result.getResultNumber();
  using Values = SmallVector<Value>;
  return TypeSwitch<Operation *, Values>(result.getOwner())
      .Case<StopGradientOp, PauseOp>([](auto) { return Values(); })
      .Case([](ScaledGradientOp op) { return Values{op.getSource()}; })
      .Case([&](WhileOp op) { return Values{op.getInitial()[index], op.getNext()[index]}; })
      .Case([&](IfOp op) {
        return Values{op.getOnTrue().front().getTerminator()->getOperand(index),
                      op.getOnFalse().front().getTerminator()->getOperand(index)};
      })
      .Default([](Operation *op) { return Values(op->getOperands()); });
}

SmallVector<BlockArgument> findSources(Value output) {
  DenseSet<Value> reached;
  SmallVector<BlockArgument> sources;
  for (SmallVector<Value> pending{output}; !pending.empty();) {
    Value value = pending.pop_back_val();
    if (!isTensor(value) || !isFloat(elementTypeOf(value)) || !reached.insert(value).second)
      continue;
    if (auto argument = dyn_cast<BlockArgument>(value); argument && !findCarrier(argument))
      sources.push_back(argument);
    llvm::append_range(pending, findPredecessors(value));
  }
  return sources;
}

void appendBackwardPass(func::FuncOp function, ArrayRef<int64_t> answered, ValueRange sources) {
  Operation *end = function.front().getTerminator();
  OpBuilder b(end);
  auto outputs = llvm::map_to_vector(answered, [&](int64_t i) { return end->getOperand(i); });
  auto pause = PauseOp::create(b, end->getLoc(), ValueRange(outputs).getTypes(), end->getOperands(),
                               answered);
  auto gradients = GradientOp::create(b, end->getLoc(), sources.getTypes(), outputs,
                                      pause.getAnswers(), sources);

  SmallVector<DictionaryAttr> attributes;
  function.getAllResultAttrs(attributes);
  for (Value source : sources) {
    unsigned index = cast<BlockArgument>(source).getArgNumber();
    NamedAttrList list;
    list.set(kNameAttr, b.getStringAttr(getInputName(function, index) + ":gradient"));
    if (Attribute mark = function.getArgAttr(index, kComplexAttr))
      list.set(kComplexAttr, mark);
    attributes.push_back(list.getDictionary(b.getContext()));
  }
  end->insertOperands(end->getNumOperands(), gradients.getResults());
  function.setType(b.getFunctionType(function.getArgumentTypes(), end->getOperandTypes()));
  function.setAllResultAttrs(attributes);
}

} // namespace rf
