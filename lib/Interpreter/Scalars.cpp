#include "Scalars.h"

#include <cmath>
#include <numbers>

namespace rf::interpreter {

constexpr Scalar kInfinity = std::numeric_limits<Scalar>::infinity();

Scalar toScalar(Attribute number) {
  if (auto real = dyn_cast<FloatAttr>(number))
    return real.getValueAsDouble();
  auto integer = cast<IntegerAttr>(number);
  if (isBool(integer.getType()) || integer.getType().isUnsignedInteger())
    return static_cast<Scalar>(integer.getValue().getZExtValue());
  return static_cast<Scalar>(integer.getValue().getSExtValue());
}

static uint64_t bitsOf(Scalar integer) { return static_cast<int64_t>(integer); }

static Scalar wrap(uint64_t bits, Type type) {
  if (isBool(type))
    return static_cast<Scalar>(bits != 0);
  if (type.isUnsignedInteger())
    return static_cast<uint8_t>(bits);
  return static_cast<Scalar>(llvm::SignExtend64(bits, type.getIntOrFloatBitWidth()));
}

Scalar roundTo(Scalar value, Type type) {
  if (!isFloat(type))
    return wrap(bitsOf(value), type);
  if (type.isF64())
    return static_cast<double>(value);
  APFloat number(static_cast<float>(value));
  bool isInexact = false;
  number.convert(cast<FloatType>(type).getFloatSemantics(), APFloat::rmNearestTiesToEven,
                 &isInexact);
  return number.convertToDouble();
}

Scalar convert(Scalar value, Type from, Type to) {
  if (isBool(to))
    return static_cast<Scalar>(value != 0);
  if (isFloat(from) && isInt(to)) {
    Scalar limit = to.isInteger(64) ? 0x1p63L : 0x1p31L;
    value = std::abs(value) < limit ? std::trunc(value) : -limit;
  }
  return roundTo(value, to);
}

static Scalar floorMod(Scalar a, Scalar b) {
  Scalar rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static Scalar floorDiv(Scalar a, Scalar b) {
  if (b == 0)
    return a / b;
  Scalar rest = std::fmod(a, b), quotient = std::round((a - rest) / b);
  return rest != 0 && (rest < 0) != (b < 0) ? quotient - 1 : quotient;
}

static uint64_t integerPower(uint64_t base, int64_t exponent) {
  if (exponent < 0 && base != 1 && base != UINT64_MAX)
    return 0;
  uint64_t result = 1;
  for (uint64_t rest = exponent; rest != 0; rest /= 2, base *= base)
    result *= rest % 2 == 1 ? base : 1;
  return result;
}

/// A draw of SplitMix64 after `skipped` others.
static uint64_t splitMix(uint64_t seed, uint64_t skipped) {
  uint64_t bits = seed + ((skipped + 1) * 0x9e3779b97f4a7c15);
  bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31U);
}

/// The functions in which integers differ from exact numbers.
static std::optional<Scalar> evaluateInteger(ElementwiseKind kind, Type type, Scalar x, Scalar y) {
  using enum ElementwiseKind;
  uint64_t a = bitsOf(x), b = bitsOf(y);
  switch (kind) {
  case Add:
    return wrap(a + b, type);
  case Sub:
    return wrap(a - b, type);
  case Mul:
    return wrap(a * b, type);
  case Square:
    return wrap(a * a, type);
  case SquaredDifference:
    return wrap((a - b) * (a - b), type);
  case Neg:
    return wrap(-a, type);
  case Abs:
    return wrap(x < 0 ? -a : a, type);
  case Pow:
    return wrap(integerPower(a, static_cast<int64_t>(y)), type);
  case FloorDiv:
    if (y == 0 || y == -1)
      return wrap(a * b, type);
    return llvm::divideFloorSigned(static_cast<int64_t>(x), static_cast<int64_t>(y));
  case Mod:
    return y == 0 ? 0 : floorMod(x, y);
  case Hash:
    return wrap(splitMix(a, b), type);
  default:
    return std::nullopt;
  }
}

static Scalar maximum(Scalar a, Scalar b) { return a > b || std::isnan(a) ? a : b; }
static Scalar minimum(Scalar a, Scalar b) { return a < b || std::isnan(a) ? a : b; }
static Scalar sigmoid(Scalar x) { return 1 / (1 + std::exp(-x)); }

static Scalar logAddExp(Scalar a, Scalar b) {
  Scalar high = maximum(a, b);
  return std::isinf(high) ? high : high + std::log1p(std::exp(minimum(a, b) - high));
}

Scalar evaluate(ElementwiseKind kind, Type type, ArrayRef<Scalar> arguments) {
  using enum ElementwiseKind;
  Scalar x = arguments.front(), y = arguments.back();
  if (!isFloat(type))
    if (std::optional<Scalar> result = evaluateInteger(kind, type, x, y))
      return *result;
  auto truth = [](bool value) { return static_cast<Scalar>(value); };
  switch (kind) {
  case Add:
    return x + y;
  case Sub:
    return x - y;
  case Mul:
    return x * y;
  case TrueDiv:
    return x / y;
  case FloorDiv:
    return floorDiv(x, y);
  case Mod:
    return floorMod(x, y);
  case Pow:
    return std::pow(x, y);
  case Maximum:
    return maximum(x, y);
  case Minimum:
    return minimum(x, y);
  case LogicalAnd:
    return truth(x != 0 && y != 0);
  case LogicalOr:
    return truth(x != 0 || y != 0);
  case SquaredDifference:
    return (x - y) * (x - y);
  case LogAddExp:
    return logAddExp(x, y);
  case Equal:
    return truth(x == y);
  case NotEqual:
    return truth(x != y);
  case Less:
    return truth(x < y);
  case LessEqual:
    return truth(x <= y);
  case Greater:
    return truth(x > y);
  case GreaterEqual:
    return truth(x >= y);
  case Exp:
  case ExpNonpositive:
    return std::exp(x);
  case Expm1:
    return std::expm1(x);
  case Log:
    return std::log(x);
  case Log1p:
    return std::log1p(x);
  case Sqrt:
    return std::sqrt(x);
  case Rsqrt:
    return 1 / std::sqrt(x);
  case Square:
    return x * x;
  case Abs:
    return std::abs(x);
  case Tanh:
    return std::tanh(x);
  case Sigmoid:
    return sigmoid(x);
  case LogSigmoid:
    return -logAddExp(-x, 0);
  case Sin:
    return std::sin(x);
  case Cos:
    return std::cos(x);
  case Ceil:
    return std::ceil(x);
  case Floor:
    return std::floor(x);
  case Round:
    return std::nearbyint(x);
  case Relu:
    return maximum(x, 0);
  case Elu:
    return x > 0 ? x : std::expm1(x);
  case Selu:
    return 1.0507009873554804934L * (x > 0 ? x : 1.6732632423543772848L * std::expm1(x));
  case Silu:
    return x * sigmoid(x);
  case Gelu:
    return x * std::erfc(-x / std::numbers::sqrt2_v<Scalar>) / 2;
  case LogicalNot:
    return truth(x == 0);
  case Neg:
    return -x;
  case Reciprocal:
    return 1 / x;
  case IsFinite:
    return truth(std::isfinite(x));
  case IsInfinite:
    return truth(std::isinf(x));
  case IsNegInfinite:
    return truth(x == -kInfinity);
  case Where:
    return x != 0 ? arguments[1] : y;
  case Clip:
    return minimum(maximum(x, arguments[1]), y);
  case Cast:
    return x;
  case Hash:
    break;
  }
  llvm_unreachable("not a function of this type");
}

static Scalar fold(ArrayRef<Scalar> values, Scalar start, function_ref<Scalar(Scalar, Scalar)> f) {
  for (Scalar value : values)
    start = f(start, value);
  return start;
}

static Scalar findBest(ArrayRef<Scalar> values, Scalar sign) {
  int64_t best = -1;
  for (auto [i, value] : llvm::enumerate(values))
    if (best < 0 ||
        (!std::isnan(values[best]) && (std::isnan(value) || sign * value > sign * values[best])))
      best = static_cast<int64_t>(i);
  return static_cast<Scalar>(best);
}

Scalar reduce(ReduceMode mode, Type type, ArrayRef<Scalar> values) {
  using enum ReduceMode;
  auto count = static_cast<Scalar>(values.size());
  switch (mode) {
  case Sum:
    return fold(values, 0, [&](Scalar a, Scalar b) {
      return isFloat(type) ? a + b
                           : static_cast<Scalar>(static_cast<int64_t>(bitsOf(a) + bitsOf(b)));
    });
  case Mean:
    return fold(values, 0, std::plus()) / count;
  case Max:
  case Any:
    return fold(values, toScalar(getNeutralElement(Max, type)), maximum);
  case Min:
  case All:
    return fold(values, toScalar(getNeutralElement(Min, type)), minimum);
  case MaxNum:
    return fold(values, -kInfinity, [](Scalar a, Scalar b) { return b > a ? b : a; });
  case LogSumExp:
    return fold(values, -kInfinity, logAddExp);
  case LogMeanExp:
    return fold(values, -kInfinity, logAddExp) - std::log(count);
  case ArgMax:
    return findBest(values, 1);
  case ArgMin:
    return findBest(values, -1);
  }
  llvm_unreachable("unknown reduce mode");
}

} // namespace rf::interpreter
