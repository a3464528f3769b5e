#include "StepBackward.h"

#include "rf/Analysis/Views.h"
#include "rf/IR/Blocks.h"

#include "llvm/ADT/ScopeExit.h"

namespace rf {

/// Skips the copies that keep the value of a length or a position.
static Value skipConversions(Value integers) {
  auto isWide = [](Value value) {
    return isInt(elementTypeOf(value)) && elementTypeOf(value).getIntOrFloatBitWidth() >= 32;
  };
  while (isa_and_nonnull<TransposeOp, CastOp>(integers.getDefiningOp()) && isWide(integers))
    integers = integers.getDefiningOp()->getOperand(0);
  return isWide(integers) ? integers : Value();
}

bool StepBackward::isStep(Value index) const { return skipConversions(index) == afterward->step; }

bool StepBackward::canWait(Value tensor) const {
  return afterward && needs(tensor) && !isDefinedIn(tensor, findCarrier(afterward->step));
}

DimAttr StepBackward::findFrames() const {
  auto test = mask && mask.marksActive ? mask.condition.getDefiningOp<CompareOp>() : CompareOp();
  if (!test || test.getKind() != ElementwiseKind::Less || !isStep(test.getLhs()))
    return {};
  Value lengths = skipConversions(test.getRhs());
  auto size = lengths ? lengths.getDefiningOp<DimSizeOp>() : DimSizeOp();
  if (!size || isDefinedIn(size.getDim(), findCarrier(afterward->step)))
    return {};
  return tagOf(size.getDim());
}

Value StepBackward::masked(Value tensor) {
  if (!mask || !mask.fits(tensor))
    return tensor;
  Value &known = maskedTensors[{skipTransposes(tensor), mask.condition, mask.marksActive}];
  if (!known)
    known = mask.apply(b, tensor);
  return known;
}

Value StepBackward::spread(const Tape::Record &record, DimAttr frames) {
  Value last = b.minus(b.extent(record.rows), b.index(1));
  return b.gather(record.history, b.minus(last, b.positions(frames)), record.rows,
                  GatherBounds::Unchecked);
}

void StepBackward::add(Value tensor, Value term) {
  if (!needs(tensor) || tensor == settled)
    return;
  Backward::add(tensor, masks.lookup(tensor.getDefiningOp()) == mask ? term : masked(term));
}

/// A step adds to few positions of the source, so its gradient is put together once.
bool StepBackward::takeOver(GatherOp op) {
  Value source = op.getSource();
  if (!canWait(source))
    return false;
  Dims along = toDims(op.getAlong());
  Tape::Record gradients = afterward->tape.record(masked(gradientOf(op)));
  bool isFrame =
      along.size() == 1 && op.getBounds() != GatherBounds::Clip && isStep(op.getIndices().front());
  SmallVector<Value> indices;
  if (!isFrame)
    for (Value index : clipIndices(b, op))
      indices.push_back(afterward->tape.record(b.expandTo(index, gradients.changing)).history);

  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(afterward->place);
  afterward->sweep.add(
      source, isFrame ? spread(gradients, along.front())
                      : transposeGather(b, dimsOf(source), indices, along, gradients.history));
  return true;
}

/// The gradient of weights sums over the sequences, and is one product over all steps.
bool StepBackward::takeOver(MatmulOp op) {
  for (unsigned side : {0, 1}) {
    Value weights = op.getOperand(side), other = op.getOperand(1 - side);
    bool waits = canWait(weights);
    bool isShared = mask && needs(weights) && !mask.fits(weights);
    if (!waits && !isShared)
      continue;
    OpBuilder::InsertionGuard guard(b);
    SmallVector<Value> factors = {masked(gradientOf(op)), masked(other)};
    if (waits) {
      DimAttr frames = findFrames();
      Dims space = uniteDims(factors);
      bool skipsEnded = frames && isBoundedByLengths(frames, dimsOf(other)) &&
                        !llvm::is_contained(withAncestors(space), frames) &&
                        afterward->tape.changingAmong(space).empty();
      b.setInsertionPoint(afterward->place);
      for (Value &factor : factors) {
        Tape::Record record = afterward->tape.record(factor);
        factor = skipsEnded ? spread(record, frames) : record.history;
      }
    }
    Value sum = multiplyInRectangles(b, factors[side], factors[1 - side],
                                     subtract(dimsOf(factors[1]), dimsOf(weights)));
    (waits ? afterward->sweep : *this).add(weights, sum);
    settled = weights;
    break;
  }
  return false;
}

LogicalResult StepBackward::visit(Operation *op) {
  mask = masks.lookup(op);
  llvm::scope_exit reset([&] {
    mask = {};
    settled = {};
  });
  if (auto loop = dyn_cast<WhileOp>(op))
    return differentiate(*this, loop, mask);
  if (TypeSwitch<Operation *, bool>(op)
          .Case<GatherOp, MatmulOp>([&](auto op) { return gradientOf(op) && takeOver(op); })
          .Default(false))
    return success();
  // These sum over the sequences before `add` sees a term.
  if (mask && isa<GatherOp, ScatterOp>(op) && !mask.fits(op->getOperand(0)))
    if (Value gradient = gradientOf(op->getResult(0)))
      gradients[op->getResult(0)] = masked(gradient);
  return Backward::visit(op);
}

} // namespace rf
