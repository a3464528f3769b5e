//===- Elementwise.cpp - The derivatives of ops that stay in place --------===//
#include "Backward.h"

#include <numbers>

namespace rf {
namespace {

using enum ElementwiseKind;

/// The chain rule for one op, whose operands are `x`, whose result is `y` and has the gradient `g`.
class Derivative {
public:
  Derivative(Backward &sweep, ElementwiseOp op)
      : b(sweep.b), kind(op.getKind()), y(sweep.widen(op->getResult(0))),
        g(sweep.widen(sweep.gradientOf(op->getResult(0)))) {
    for (Value operand : op->getOperands())
      x.push_back(kind == Where ? operand
                                : sweep.widen(b.cast(operand, elementTypeOf(op->getResult(0)))));
  }

  /// The gradient of operand `i`, before the sum along its broadcast. Null for 0.
  Value of(unsigned i) {
    Value own = x[i], other = x.size() == 2 ? x[1 - i] : Value();
    switch (kind) {
    case Add:
    case Cast:
      return g;
    case Sub:
      return i == 0 ? g : negate(g);
    case Neg:
      return negate(g);
    case Mul:
      return b.mul(g, other);
    case TrueDiv:
      return i == 0 ? divide(g, x[1]) : negate(b.mul(divide(g, x[1]), y));
    case Mod:
      return i == 0 ? g : negate(b.mul(g, b.apply(FloorDiv, x)));
    case Pow:
      return i == 0 ? ofBase() : ofExponent();
    case Maximum:
    case Minimum:
      return unless(b.apply(kind == Maximum ? Less : Greater, {own, other}),
                    b.where(b.apply(Equal, {own, other}), times(g, 0.5), g));
    case SquaredDifference:
      return b.mul(times(g, 2), b.sub(own, other));
    case LogAddExp:
      return ofLogAddExp(own, other);
    case Exp:
    case ExpNonpositive:
      return b.mul(g, y);
    case Expm1:
      return b.mul(g, plus(y, 1));
    case Log:
      return b.div(g, own);
    case Log1p:
      return b.div(g, plus(own, 1));
    case Sqrt:
      return b.div(times(g, 0.5), y);
    case Rsqrt:
      return b.mul(b.mul(times(g, -0.5), y), b.apply(Square, y));
    case Reciprocal:
      return b.mul(negate(g), b.apply(Square, y));
    case Square:
      return b.mul(times(g, 2), own);
    case Abs:
      return unless(is(Equal, own, 0), b.where(b.isPositive(own), g, negate(g)));
    case Tanh:
      return b.mul(g, oneMinus(b.apply(Square, y)));
    case Sigmoid:
      return b.mul(g, b.mul(y, oneMinus(y)));
    case LogSigmoid:
      return b.mul(g, b.apply(Sigmoid, negate(own)));
    case Sin:
      return b.mul(g, b.apply(Cos, own));
    case Cos:
      return negate(b.mul(g, b.apply(Sin, own)));
    case Relu:
      return unless(is(LessEqual, y, 0), g);
    case Elu:
      return ofElu(1, 1);
    case Selu:
      return ofElu(1.0507009873554805, 1.6732632423543772);
    case Silu:
      return ofSilu();
    case Gelu:
      return ofGelu();
    case Where:
      return i == 1 ? b.where(x[0], g, number(0)) : unless(x[0], g);
    case Clip:
      return ofClip(i);
    // Steps, and functions that give no floats.
    case FloorDiv:
    case Ceil:
    case Floor:
    case Round:
    case Hash:
    case LogicalAnd:
    case LogicalOr:
    case LogicalNot:
    case Equal:
    case NotEqual:
    case Less:
    case LessEqual:
    case Greater:
    case GreaterEqual:
    case IsFinite:
    case IsInfinite:
    case IsNegInfinite:
      return {};
    }
    llvm_unreachable("unknown kind");
  }

private:
  Value number(double value) { return b.like(g, value); }
  Value negate(Value a) { return b.apply(Neg, a); }
  Value plus(Value a, double term) { return b.add(a, number(term)); }
  Value times(Value a, double factor) { return b.mul(a, number(factor)); }
  Value oneMinus(Value a) { return b.sub(number(1), a); }
  Value is(ElementwiseKind relation, Value a, double c) {
    return b.apply(relation, {a, number(c)});
  }
  Value unless(Value condition, Value a) { return b.where(condition, number(0), a); }

  /// One reciprocal serves a whole broadcast.
  Value divide(Value a, Value divisor) {
    return isSubset(dimsOf(a), dimsOf(divisor)) ? b.div(a, divisor)
                                                : b.mul(a, b.apply(Reciprocal, divisor));
  }

  Value ofBase() {
    if (auto exponent = dyn_cast_or_null<FloatAttr>(getSplat(x[1]));
        exponent && exponent.getValueAsDouble() == 2)
      return b.mul(times(g, 2), x[0]);
    return unless(is(Equal, x[1], 0), b.mul(b.mul(g, x[1]), b.apply(Pow, {x[0], plus(x[1], -1)})));
  }

  Value ofExponent() {
    Value isFlat = b.apply(LogicalAnd, {is(Equal, x[0], 0), is(GreaterEqual, x[1], 0)});
    return unless(isFlat, b.mul(b.mul(g, y), b.apply(Log, x[0])));
  }

  Value ofLogAddExp(Value own, Value other) {
    // The inner test keeps the NaN of -inf - -inf out of a gradient of this gradient.
    Value isImpossible = b.apply(IsNegInfinite, own);
    return unless(isImpossible,
                  b.mul(g, b.apply(Sigmoid, unless(isImpossible, b.sub(own, other)))));
  }

  Value ofElu(double scale, double alpha) {
    return b.mul(g, b.where(b.isPositive(y), number(scale), plus(y, scale * alpha)));
  }

  Value ofSilu() {
    Value gate = b.apply(Sigmoid, x[0]);
    return b.mul(g, b.mul(gate, plus(b.mul(x[0], oneMinus(gate)), 1)));
  }

  /// The normal distribution function is `gelu(x) / x`, and close to 0 its tangent.
  Value ofGelu() {
    constexpr double kPeak = std::numbers::inv_sqrtpi / std::numbers::sqrt2;
    Value isSmall = is(Less, b.apply(Abs, x[0]), 1e-4);
    Value share = b.where(isSmall, plus(times(x[0], kPeak), 0.5),
                          b.div(b.apply(Gelu, x[0]), b.where(isSmall, number(1), x[0])));
    Value density = b.apply(ExpNonpositive, times(b.apply(Square, x[0]), -0.5));
    return b.mul(g, b.add(share, b.mul(times(x[0], kPeak), density)));
  }

  Value ofClip(unsigned i) {
    Value isHigh = b.apply(Greater, {b.apply(Maximum, {x[0], x[1]}), x[2]});
    if (i == 2)
      return b.where(isHigh, g, number(0));
    Value isLow = b.apply(Less, {x[0], x[1]});
    return unless(isHigh, i == 0 ? unless(isLow, g) : b.where(isLow, g, number(0)));
  }

  ViewBuilder &b;
  ElementwiseKind kind;
  SmallVector<Value, 3> x;
  Value y, g;
};

} // namespace

void differentiate(Backward &sweep, ElementwiseOp op) {
  Derivative derivative(sweep, op);
  for (OpOperand &operand : op->getOpOperands())
    if (sweep.needs(operand.get()))
      if (Value term = derivative.of(operand.getOperandNumber()))
        sweep.add(operand.get(), term);
}

void differentiate(Backward &sweep, ScaledGradientOp op) {
  ViewBuilder &b = sweep.b;
  Value gradient = sweep.widen(sweep.gradientOf(op));
  Value term = b.mul(gradient, b.cast(op.getScale(), elementTypeOf(gradient)));
  if (Value shift = op.getShift()) {
    shift = b.cast(shift, elementTypeOf(gradient));
    if (op.getOver())
      shift =
          b.mul(shift, b.reduce(ReduceMode::Sum, b.apply(Abs, gradient), toDims(op.getOverAttr())));
    term = b.add(term, shift);
  }
  sweep.add(op.getSource(), term);
}

/// A sample is a linear function of the one that the same key gives for the operands 0 and 1.
void differentiate(Backward &sweep, RandomOp op) {
  ViewBuilder &b = sweep.b;
  Value zero = b.like(op, 0), one = b.like(op, 1), gradient = sweep.gradientOf(op);
  auto standard = cast<RandomOp>(b.clone(*op));
  standard.getFirstMutable().set(zero);
  standard.getSecondMutable().set(one);
  Value second = b.mul(gradient, standard);
  if (op.getDistribution() == Distribution::Uniform) {
    second = b.where(b.apply(Less, {op.getFirst(), op.getSecond()}), second, zero);
    gradient = b.sub(gradient, second);
  }
  sweep.add(op.getFirst(), gradient);
  sweep.add(op.getSecond(), second);
}

} // namespace rf
