#include "Random.h"

#include <cmath>
#include <numbers>

namespace rf {
namespace {
using enum ElementwiseKind;

class Sampler {
public:
  Sampler(TensorBuilder &b, RandomOp op) : b(b), bits(b.apply(Hash, {op.getKey(), word(0)})) {
    for (DimAttr dim : toDims(op.getShape()))
      bits = b.apply(Hash, {bits, b.iota(dim, b.getI64Type())});
  }

  Value uniformInteger(Value low, Value high) {
    Value range = b.where(b.apply(Less, {low, high}), b.sub(high, low), word(0));
    return b.add(low, divide(Mod, range));
  }

  Value uniformFloat(Value low, Value high) {
    auto type = cast<FloatType>(elementTypeOf(low));
    Type wide = computeType(type);
    Value start = b.cast(low, wide), range = b.sub(b.cast(high, wide), start);
    Value share = fraction(static_cast<int>(type.getFPMantissaWidth()), wide);
    Value value = b.cast(b.add(start, b.mul(share, range)), type);
    // Rounding may reach the upper end.
    return b.where(b.apply(Less, {value, high}), value, low);
  }

  Value normal(Type type) {
    Value share = plus(fraction(31, type), 0x1p-32);
    Value turns = b.cast(b.cast(divide(FloorDiv, word(int64_t{1} << 32)), b.getI32Type()), type);
    return b.mul(b.apply(Sqrt, times(b.apply(Log, share), -2)),
                 b.apply(Cos, times(turns, std::numbers::pi * 0x1p-31)));
  }

  Value truncatedNormal(double low, double high) {
    constexpr double kBelowOne = 1 - 0x1p-24;
    double first = std::erf(low / std::numbers::sqrt2), last = std::erf(high / std::numbers::sqrt2);
    Value target = plus(times(fraction(24, b.getF32Type()), last - first), first);
    return clamp(times(inverseErf(clamp(target, -kBelowOne, kBelowOne)), std::numbers::sqrt2), low,
                 high);
  }

private:
  Value word(int64_t value) { return b.constant(value, b.getI64Type()); }
  Value plus(Value x, double y) { return b.add(x, b.like(x, y)); }
  Value times(Value x, double y) { return b.mul(x, b.like(x, y)); }
  Value clamp(Value x, double low, double high) {
    return b.apply(Minimum, {b.apply(Maximum, {x, b.like(x, low)}), b.like(x, high)});
  }

  Value divide(ElementwiseKind kind, Value divisor) {
    Value result = b.apply(kind, {bits, divisor});
    result.getDefiningOp<CombineOp>().setUnchecked(true);
    return result;
  }

  /// The lowest `count` bits as a number in [0, 1). Few processors convert vectors of i64.
  Value fraction(int count, Type type) {
    Value low = divide(Mod, word(static_cast<int64_t>(std::ldexp(1, count))));
    return times(b.cast(count < 32 ? b.cast(low, b.getI32Type()) : low, type),
                 std::ldexp(1, -count));
  }

  Value polynomial(Value x, ArrayRef<double> coefficients) {
    Value sum = b.like(x, coefficients.front());
    for (double coefficient : coefficients.drop_front())
      sum = plus(b.mul(sum, x), coefficient);
    return sum;
  }

  /// With Mike Giles's coefficients for single precision.
  Value inverseErf(Value x) {
    Value w = b.apply(Neg, b.apply(Log, b.mul(plus(b.apply(Neg, x), 1), plus(x, 1))));
    Value center = polynomial(plus(w, -2.5), {2.81022636e-08, 3.43273939e-07, -3.5233877e-06,
                                              -4.39150654e-06, 0.00021858087, -0.00125372503,
                                              -0.00417768164, 0.246640727, 1.50140941});
    Value tail = polynomial(plus(b.apply(Sqrt, w), -3),
                            {-0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844,
                             0.00573950773, -0.0076224613, 0.00943887047, 1.00167406, 2.83297682});
    return b.mul(b.where(b.apply(Less, {w, b.like(w, 5)}), center, tail), x);
  }

  TensorBuilder &b;
  Value bits;
};
} // namespace

Value buildRandom(TensorBuilder &b, RandomOp op) {
  Sampler sampler(b, op);
  Type type = computeType(elementTypeOf(op));
  if (op.getDistribution() == Distribution::Uniform)
    return isFloat(type) ? sampler.uniformFloat(op.getFirst(), op.getSecond())
                         : sampler.uniformInteger(op.getFirst(), op.getSecond());
  std::optional<ArrayRef<double>> within = op.getWithin();
  Value standard = within ? b.cast(sampler.truncatedNormal(within->front(), within->back()), type)
                          : sampler.normal(type);
  return b.add(b.cast(op.getFirst(), type), b.mul(b.cast(op.getSecond(), type), standard));
}

} // namespace rf
