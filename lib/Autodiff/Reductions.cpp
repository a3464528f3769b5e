//===- Reductions.cpp - The derivatives of ops that combine elements ------===//
#include "Backward.h"

namespace rf {
namespace {

using enum ReduceMode;
using Kind = ElementwiseKind;

/// How an op assigns the elements of its source to those of its result.
struct Groups {
  /// The sum of each group, in a tensor over the source's dims.
  function_ref<Value(Value)> sum;
  /// Gives each element the value of its group.
  function_ref<Value(Value)> spread;
  /// The number of elements in each group.
  function_ref<Value()> count;
};

/// The gradient of `x`, if `y` is its reduction in `mode` and has the gradient `g`.
Value distribute(ViewBuilder &b, ReduceMode mode, Value x, Value y, Value g, const Groups &groups) {
  Type type = elementTypeOf(g);
  Value zero = b.like(g, 0);
  if (mode == Mean || mode == LogMeanExp)
    g = b.div(g, b.apply(Kind::Maximum, {b.cast(groups.count(), type), b.like(g, 1)}));
  if (mode == Sum || mode == Mean)
    return groups.spread(g);
  if (mode == LogSumExp || mode == LogMeanExp) {
    Value shift = groups.spread(b.where(b.apply(Kind::IsNegInfinite, y), zero, y));
    Value share = b.apply(mode == LogSumExp ? Kind::ExpNonpositive : Kind::Exp, b.sub(x, shift));
    return b.where(b.apply(Kind::IsNegInfinite, x), zero, b.mul(groups.spread(g), share));
  }
  Value isBest = b.apply(Kind::Equal, {x, groups.spread(y)});
  if (mode != MaxNum)
    isBest = b.apply(Kind::LogicalOr, {isBest, b.apply(Kind::NotEqual, {x, x})});
  Value ties = b.apply(Kind::Maximum, {groups.sum(b.cast(isBest, type)), b.like(g, 1)});
  return b.where(isBest, groups.spread(b.div(g, ties)), zero);
}

/// The first result of a reduction before it is rounded to a half type. The gradient depends on its
/// difference from the source, which may be below the spacing of that type.
Value unrounded(Backward &sweep, Operation *op) {
  if (!isHalf(elementTypeOf(op->getResult(0))))
    return op->getResult(0);
  Value source = sweep.widen(op->getOperand(0));
  Operation *copy = sweep.b.clone(*op);
  copy->setOperand(0, source);
  for (Value result : copy->getResults())
    result.setType(TensorType::get(dimsOf(result), elementTypeOf(source)));
  return copy->getResult(0);
}

} // namespace

void differentiate(Backward &sweep, ReduceOp op) {
  ViewBuilder &b = sweep.b;
  Dims over = toDims(op.getOver());
  Value x = sweep.widen(op.getSource()), y = unrounded(sweep, op),
        g = sweep.widen(sweep.gradientOf(op));
  sweep.add(op.getSource(), distribute(b, op.getMode(), x, y, g,
                                       {[&](Value terms) { return sumAlong(b, terms, over); },
                                        [](Value perGroup) { return perGroup; },
                                        [&] { return b.countValid(dimsOf(x), over); }}));
}

void differentiate(Backward &sweep, ScatterOp op) {
  ViewBuilder &b = sweep.b;
  Dims space = spaceOf(op), over = toDims(op.getOver()), into = toDims(op.getInto());
  Value flat = b.index(op.getIndices()), g = sweep.widen(sweep.gradientOf(op));
  SmallVector<Value> indices = b.unflatten(flat, into);
  auto sum = [&](Value terms) -> Value {
    auto type = TensorType::get(unite(subtract(dimsOf(terms), over), into), elementTypeOf(terms));
    return ScatterOp::create(b, type, Sum, terms, op.getIndices(), op.getOver(), op.getInto(),
                             op.getDims(), Value(),
                             /*unmasked=*/false, /*unchecked=*/true);
  };
  auto spread = [&](Value perGroup) {
    perGroup = b.expandTo(perGroup, dimsOf(op));
    if (into.empty())
      perGroup = b.where(b.apply(Kind::Equal, {flat, b.index(0)}), perGroup, b.like(perGroup, 0));
    return b.expandTo(b.gather(perGroup, indices, into, GatherBounds::Unchecked), space);
  };
  // The count does not vary over the features.
  auto count = [&] {
    Dims counted = withAncestors(unite(unite(dimsOf(flat), over), maskedDims(space, over)));
    return sum(b.expandTo(b.constant(int64_t{1}, b.getI32Type()), intersect(space, counted)));
  };
  if (sweep.needs(op.getFill()))
    sweep.add(op.getFill(), b.where(b.isPositive(count()), b.like(g, 0), g));
  if (!sweep.needs(op.getSource()))
    return;
  Value x = sweep.widen(op.getSource());
  Value term = distribute(b, op.getMode(), x, unrounded(sweep, op), g, {sum, spread, count});
  // The share of an element without a bucket may be infinite.
  if (op.getMode() == LogSumExp || op.getMode() == LogMeanExp)
    term = b.where(spread(b.constant(b.getBoolAttr(true))), term, b.like(g, 0));
  sweep.add(op.getSource(), term);
}

void differentiate(Backward &sweep, MomentsOp op) {
  ViewBuilder &b = sweep.b;
  Value x = sweep.widen(op.getSource()), term;
  Value count = b.cast(b.countValid(dimsOf(x), toDims(op.getOver())), elementTypeOf(x));
  if (Value g = sweep.gradientOf(op.getMean()))
    term = b.div(sweep.widen(g), count);
  if (Value g = sweep.gradientOf(op.getVariance())) {
    Value correction = op.getCorrection();
    if (correction)
      count = b.apply(Kind::Relu, b.sub(count, b.cast(correction, elementTypeOf(x))));
    // With too few elements the variance is no number, which a mask may well have dropped.
    auto ifCounted = [&](Value value) {
      return b.where(b.isPositive(count), value, b.like(value, 0));
    };
    Value share = ifCounted(b.div(sweep.widen(g), count));
    if (sweep.needs(correction))
      sweep.add(correction, ifCounted(b.mul(share, sweep.widen(op.getVariance()))));
    Value spread = b.mul(b.sub(x, unrounded(sweep, op)), b.add(share, share));
    term = term ? b.add(term, spread) : spread;
  }
  sweep.add(op.getSource(), term);
}

void differentiate(Backward &sweep, SoftmaxOp op) {
  ViewBuilder &b = sweep.b;
  Dims over = toDims(op.getOver());
  Value x = sweep.widen(op.getSource()), y = sweep.widen(op), g = sweep.widen(sweep.gradientOf(op));
  // Without the logarithm, a factor of 0 already silences a -inf, unless all entries are -inf.
  Value isImpossible = b.apply(Kind::IsNegInfinite, op.getLog() ? x : b.reduce(MaxNum, x, over));
  Value term = op.getLog()
                   ? b.sub(g, b.mul(b.apply(Kind::ExpNonpositive, y), b.reduce(Sum, g, over)))
                   : b.mul(y, b.sub(g, b.reduce(Sum, b.mul(g, y), over)));
  sweep.add(op.getSource(), b.where(isImpossible, b.like(g, 0), term));
}

/// The running sum from the end.
void differentiate(Backward &sweep, CumsumOp op) {
  ViewBuilder &b = sweep.b;
  DimAttr dim = toDims(op.getOver()).front();
  DimAttr reversed = boundsAnother(dim, dimsOf(op)) ? makeDenseTwin(b, dim) : dim;
  Value last = b.minus(b.end(dim, dimsOf(op), /*isUnmasked=*/false), b.index(1));
  auto flip = [&](Value tensor, DimAttr from, DimAttr to) {
    return b.gather(tensor, b.minus(last, b.positions(to)), from, GatherBounds::Unchecked);
  };
  Value terms = flip(sweep.gradientOf(op), dim, reversed);
  Value sums =
      CumsumOp::create(b, terms.getType(), terms, b.dimsAttr(reversed), DenseI64ArrayAttr());
  sweep.add(op.getSource(), flip(sums, reversed, dim));
}

void differentiate(Backward &sweep, SortOp op) {
  ViewBuilder &b = sweep.b;
  Dims along = toDims(op.getAlong());
  DimsRef source = dimsOf(op.getSource());
  Value g = sweep.gradientOf(op.getValues());
  Value isElement =
      b.apply(Kind::Less, {b.positions(toDims(op.getInto()).front()), b.countValid(source, along)});
  sweep.add(op.getSource(), transposeGather(b, source, op.getPositions(), along,
                                            b.where(isElement, g, b.like(g, 0))));
}

} // namespace rf
