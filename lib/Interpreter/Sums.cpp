#include "Elements.h"

namespace rf::interpreter {

/// Visits the positions along `axes` that are valid in the product of `factors`.
static void forEachTerm(const State &state, ValueRange factors, ArrayAttr axes,
                        const Position &start, function_ref<void(const Position &)> visit) {
  Dims over = toDims(axes), space = uniteDims(factors);
  Dims checked = maskedDims(space, over);
  state.forEach(over, start, [&](const Position &at) {
    if (state.isValid(checked, space, at))
      visit(at);
  });
}

/// The sum in `type`, so that integers wrap.
static Scalar sumAs(Type type, ArrayRef<Scalar> terms) {
  Scalar sum = reduce(ReduceMode::Sum, type, terms);
  return isFloat(type) ? sum : convert(sum, IntegerType::get(type.getContext(), 64), type);
}

Scalar elementAt(const State &state, MatmulOp op, const Position &at) {
  Type type = elementTypeOf(op);
  std::vector<Scalar> terms;
  forEachTerm(state, op->getOperands(), op.getOver(), at, [&](const Position &term) {
    Scalar lhs = state[op.getLhs()].at(term), rhs = state[op.getRhs()].at(term);
    terms.push_back(isFloat(type) ? lhs * rhs : evaluate(ElementwiseKind::Mul, type, {lhs, rhs}));
  });
  return sumAs(type, terms);
}

Scalar elementAt(const State &state, AttentionOp op, const Position &at) {
  const Tensor &scores = state[op.getScores()], &values = state[op.getValues()];
  std::vector<Scalar> seen;
  // The softmax does not know of lengths that only the values bring in.
  forEachTerm(state, op->getOperands().take_front(), op.getOver(), at,
              [&](const Position &key) { seen.push_back(scores.at(key)); });
  Scalar highest = reduce(ReduceMode::Max, elementTypeOf(op), seen), sum = 0, total = 0;
  for (Scalar score : seen)
    sum += std::exp(score - highest);
  forEachTerm(state, op->getOperands(), op.getOver(), at, [&](const Position &key) {
    Scalar weight = std::exp(scores.at(key) - highest) / sum;
    total += weight * (op.getFactors() ? state[op.getFactors()].at(key) : 1) * values.at(key);
  });
  return total;
}

Scalar elementAt(const State &state, CumsumOp op, const Position &at) {
  DimAttr over = toDims(op.getOver())[0];
  DimsRef space = dimsOf(op);
  Dims checked = subtract(maskedDims(space, over), over);
  if (!state.isValid(checked, space, at))
    return 0;
  std::vector<Scalar> terms;
  Position term = at;
  for (term[over] = 0; term[over] <= at.at(over); ++term[over])
    if (state.isValid(checked, space, term))
      terms.push_back(state[op.getSource()].at(term));
  return sumAs(elementTypeOf(op), terms);
}

} // namespace rf::interpreter
