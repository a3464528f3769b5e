#include "Elements.h"

#include <cmath>
#include <numbers>

namespace rf::interpreter {

/// The lowest `count` bits as a number in [0, 1).
static Scalar fraction(int64_t bits, unsigned count) {
  uint64_t low = static_cast<uint64_t>(bits) & llvm::maskTrailingOnes<uint64_t>(count);
  return std::ldexp(static_cast<Scalar>(low), -static_cast<int>(count));
}

static Scalar uniform(int64_t bits, Scalar low, Scalar high, Type type) {
  Type word = IntegerType::get(type.getContext(), 64), wide = computeType(type);
  if (!isFloat(type)) {
    Scalar range = high > low ? evaluate(ElementwiseKind::Sub, word, {high, low}) : 0;
    Scalar offset = evaluate(ElementwiseKind::Mod, word, {static_cast<Scalar>(bits), range});
    return evaluate(ElementwiseKind::Add, word, {low, offset});
  }
  Scalar share = fraction(bits, cast<FloatType>(type).getFPMantissaWidth());
  Scalar offset = roundTo(share * roundTo(high - low, wide), wide);
  Scalar value = roundTo(roundTo(low + offset, wide), type);
  return value < high ? value : low;
}

static Scalar normal(int64_t bits, Type type) {
  Scalar share = roundTo(roundTo(fraction(bits, 31), type) + 0x1p-32L, type);
  auto turns = static_cast<Scalar>(llvm::divideFloorSigned(bits, int64_t{1} << 32)) * 0x1p-32L;
  return std::sqrt(-2 * std::log(share)) * std::cos(2 * std::numbers::pi_v<Scalar> * turns);
}

static Scalar truncatedNormal(int64_t bits, double low, double high) {
  auto erfAt = [](Scalar x) { return std::erf(x / std::numbers::sqrt2_v<Scalar>); };
  constexpr float kBelowOne = 1 - 0x1p-24F;
  auto first = static_cast<float>(erfAt(low)), range = static_cast<float>(erfAt(high) - erfAt(low));
  auto offset = static_cast<float>(fraction(bits, 24) * range);
  Scalar target = std::clamp(first + offset, -kBelowOne, kBelowOne), x = 0;
  for (int exponent = 2; exponent > -40; --exponent)
    x += std::ldexp(erfAt(x) < target ? 1.0L : -1.0L, exponent);
  return std::clamp<Scalar>(x, low, high);
}

Scalar elementAt(const State &state, RandomOp op, const Position &at) {
  Type word = elementTypeOf(op.getKey()), type = elementTypeOf(op);
  Scalar hash = evaluate(ElementwiseKind::Hash, word, {state[op.getKey()].at(at), 0});
  for (DimAttr dim : toDims(op.getShape()))
    hash = evaluate(ElementwiseKind::Hash, word, {hash, static_cast<Scalar>(at.at(dim))});
  auto bits = static_cast<int64_t>(hash);
  Scalar first = state[op.getFirst()].at(at), second = state[op.getSecond()].at(at);
  if (op.getDistribution() == Distribution::Uniform)
    return uniform(bits, first, second, type);
  std::optional<ArrayRef<double>> within = op.getWithin();
  return first + (second * (within ? truncatedNormal(bits, within->front(), within->back())
                                   : normal(bits, computeType(type))));
}

} // namespace rf::interpreter
