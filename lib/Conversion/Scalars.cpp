#include "Scalars.h"

#include "Storage.h"
#include "rf/Conversion/Passes.h"
#include "rf/IR/DTypes.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <numbers>

namespace rf {
using namespace arith;
using enum ElementwiseKind;
using FloatTest = CmpFPredicate;
using IntTest = CmpIPredicate;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

static bool isUnsigned(Type element) { return isBool(element) || element.isUnsignedInteger(); }

Type registerType(Type element) {
  return isFloat(element) || isBool(element) ? computeType(element) : storageType(element);
}

static Value real(CodeBuilder &b, Type type, double value) {
  return arith::ConstantOp::create(b, b.getFloatAttr(type, value));
}

static Value integer(CodeBuilder &b, Type type, int64_t value) {
  APInt bits(type.getIntOrFloatBitWidth(), value, /*isSigned=*/true, /*implicitTrunc=*/true);
  return arith::ConstantOp::create(b, b.getIntegerAttr(type, bits));
}

Value emitConstant(CodeBuilder &b, TypedAttr number) {
  Type type = registerType(number.getType());
  if (auto value = dyn_cast<FloatAttr>(number))
    return real(b, type, value.getValueAsDouble());
  return integer(b, type, cast<IntegerAttr>(number).getValue().getSExtValue());
}

Value fromStorage(CodeBuilder &b, Value stored, Type element) {
  if (isBool(element))
    return b.createOrFold<CmpIOp>(IntTest::ne, stored, integer(b, stored.getType(), 0));
  if (element.isF16())
    return b.createOrFold<ExtFOp>(b.getF32Type(), stored);
  if (!element.isBF16())
    return stored;
  Value bits = b.createOrFold<ExtUIOp>(b.getI32Type(), stored);
  return b.createOrFold<BitcastOp>(b.getF32Type(),
                                   b.createOrFold<ShLIOp>(bits, integer(b, bits.getType(), 16)));
}

Value toStorage(CodeBuilder &b, Value value, Type element) {
  if (isBool(element))
    return b.createOrFold<ExtUIOp>(b.getI8Type(), value);
  if (element.isF16())
    return TruncFOp::create(b, element, value);
  if (!element.isBF16())
    return value;
  Value bits = b.createOrFold<BitcastOp>(b.getI32Type(), value);
  return b.createOrFold<TruncIOp>(b.getI16Type(),
                                  b.createOrFold<ShRUIOp>(bits, integer(b, bits.getType(), 16)));
}

/// Rounds an f32 to the nearest value of a half type, ties to even.
static Value roundTo(CodeBuilder &b, Value value, Type element) {
  if (!element.isBF16())
    return element.isF16() ? fromStorage(b, toStorage(b, value, element), element) : value;
  Value bits = b.createOrFold<BitcastOp>(b.getI32Type(), value);
  auto word = [&](int64_t number) { return integer(b, bits.getType(), number); };
  Value isOdd = b.createOrFold<AndIOp>(b.createOrFold<ShRUIOp>(bits, word(16)), word(1));
  bits = b.createOrFold<AndIOp>(b.add(bits, b.add(isOdd, word(0x7fff))), word(0xffff0000));
  Value isNaN = b.createOrFold<CmpFOp>(FloatTest::UNO, value, value);
  return b.createOrFold<BitcastOp>(b.getF32Type(),
                                   b.createOrFold<SelectOp>(isNaN, word(0x7fc00000), bits));
}

static Value resizeInteger(CodeBuilder &b, Value value, bool isSigned, Type to) {
  if (value.getType().getIntOrFloatBitWidth() >= to.getIntOrFloatBitWidth())
    return value.getType() == to ? value : b.createOrFold<TruncIOp>(to, value);
  return isSigned ? b.createOrFold<ExtSIOp>(to, value) : b.createOrFold<ExtUIOp>(to, value);
}

Value emitConversion(CodeBuilder &b, Value value, Type from, Type to) {
  Type source = value.getType(), target = registerType(to);
  if (from == to)
    return value;
  if (isBool(to))
    return isFloat(from) ? b.createOrFold<CmpFOp>(FloatTest::UNE, value, real(b, source, 0))
                         : b.createOrFold<CmpIOp>(IntTest::ne, value, integer(b, source, 0));
  if (!isFloat(from) && !isFloat(to))
    return resizeInteger(b, value, !isUnsigned(from), target);
  if (!isFloat(to)) {
    Type wide = to.isInteger(64) ? to : b.getI32Type();
    double limit = to.isInteger(64) ? 0x1p63 : 0x1p31;
    Value fits =
        CmpFOp::create(b, FloatTest::OLT, math::AbsFOp::create(b, value), real(b, source, limit));
    value = SelectOp::create(b, fits, value, real(b, source, -limit));
    return resizeInteger(b, FPToSIOp::create(b, wide, value), true, target);
  }
  if (!isFloat(from))
    value = isUnsigned(from) ? b.createOrFold<UIToFPOp>(target, value)
                             : b.createOrFold<SIToFPOp>(target, value);
  else if (source != target)
    value = target.isF64() ? b.createOrFold<ExtFOp>(target, value)
                           : b.createOrFold<TruncFOp>(target, value);
  return roundTo(b, value, to);
}

namespace {
/// The elementwise functions on f32 or f64.
class FloatFunctions {
public:
  FloatFunctions(CodeBuilder &b, Type type) : b(b), type(type) {}

  Value apply(ElementwiseKind kind, Value x, Value y) {
    switch (kind) {
    case Add:
      return op<AddFOp>(x, y);
    case Sub:
      return op<SubFOp>(x, y);
    case Mul:
    case Square:
      return op<MulFOp>(x, y);
    case TrueDiv:
      return op<DivFOp>(x, y);
    case FloorDiv:
    case Mod:
      return floorDivide(x, y, kind == Mod);
    case Pow:
      return power(x, y);
    case Maximum:
      return op<MaximumFOp>(x, y);
    case Minimum:
      return op<MinimumFOp>(x, y);
    case SquaredDifference:
      x = op<SubFOp>(x, y);
      return op<MulFOp>(x, x);
    case LogAddExp: {
      // Equal infinities have no difference. A NaN reaches the result through the distance.
      Value distance = select(test(FloatTest::OEQ, x, y), number(0), op<SubFOp>(x, y));
      return op<AddFOp>(select(test(FloatTest::OGT, x, y), x, y), logOfOnePlusDecay(distance));
    }
    case Equal:
      return test(FloatTest::OEQ, x, y);
    case NotEqual:
      return test(FloatTest::UNE, x, y);
    case Less:
      return test(FloatTest::OLT, x, y);
    case LessEqual:
      return test(FloatTest::OLE, x, y);
    case Greater:
      return test(FloatTest::OGT, x, y);
    case GreaterEqual:
      return test(FloatTest::OGE, x, y);
    case Exp:
      return op<math::ExpOp>(x);
    case ExpNonpositive:
      return expOfNonpositive(x);
    case Expm1:
      return op<math::ExpM1Op>(x);
    case Log:
      return op<math::LogOp>(x);
    case Log1p:
      return op<math::Log1pOp>(x);
    case Sqrt:
      return op<math::SqrtOp>(x);
    case Rsqrt:
      return op<DivFOp>(number(1), op<math::SqrtOp>(x));
    case Abs:
      return op<math::AbsFOp>(x);
    case Tanh:
      return op<math::TanhOp>(x);
    case Sigmoid:
    case Silu:
      return op<DivFOp>(kind == Silu ? x : number(1),
                        op<AddFOp>(number(1), op<math::ExpOp>(op<NegFOp>(x))));
    case LogSigmoid:
      return op<SubFOp>(select(test(FloatTest::OLT, x, number(0)), x, number(0)),
                        logOfOnePlusDecay(x));
    case Sin:
      return op<math::SinOp>(x);
    case Cos:
      return op<math::CosOp>(x);
    case Ceil:
      return op<math::CeilOp>(x);
    case Floor:
      return op<math::FloorOp>(x);
    case Round:
      return op<math::RoundEvenOp>(x);
    case Relu:
      return select(test(FloatTest::OLT, x, number(0)), number(0), x);
    case Elu:
      return select(test(FloatTest::OGT, x, number(0)), x, op<math::ExpM1Op>(x));
    case Selu:
      return op<MulFOp>(number(1.0507009873554805),
                        select(test(FloatTest::OGT, x, number(0)), x,
                               op<MulFOp>(number(1.6732632423543772), op<math::ExpM1Op>(x))));
    case Gelu: {
      Value erf = op<math::ErfOp>(op<MulFOp>(x, number(1 / std::numbers::sqrt2)));
      return op<MulFOp>(op<MulFOp>(x, number(0.5)), op<AddFOp>(number(1), erf));
    }
    case Neg:
      return op<NegFOp>(x);
    case Reciprocal:
      return op<DivFOp>(number(1), x);
    case IsFinite:
      return test(FloatTest::OLT, op<math::AbsFOp>(x), number(kInfinity));
    case IsInfinite:
      return test(FloatTest::OEQ, op<math::AbsFOp>(x), number(kInfinity));
    case IsNegInfinite:
      return test(FloatTest::OEQ, x, number(-kInfinity));
    default:
      llvm_unreachable("not a function of floats");
    }
  }

private:
  template <typename Op, typename... Operands>
  Value op(Operands... operands) {
    return Op::create(b, operands...);
  }
  Value number(double value) { return real(b, type, value); }
  Value test(FloatTest predicate, Value x, Value y) { return op<CmpFOp>(predicate, x, y); }
  Value select(Value condition, Value x, Value y) { return op<SelectOp>(condition, x, y); }

  Value expOfNonpositive(Value x) {
    auto exp = math::ExpOp::create(b, x);
    exp->setAttr(kNonpositiveAttr, b.getUnitAttr());
    return exp;
  }

  /// log(1 + exp(-|x|))
  Value logOfOnePlusDecay(Value x) {
    return op<math::Log1pOp>(expOfNonpositive(op<NegFOp>(op<math::AbsFOp>(x))));
  }

  /// Goes through the exact remainder, since `floor(1 / 0.1)` is 10 where `1 // 0.1` is 9.
  Value floorDivide(Value x, Value y, bool wantsRest) {
    Value zero = number(0), rest = op<RemFOp>(x, y);
    Value differs = op<XOrIOp>(test(FloatTest::OLT, rest, zero), test(FloatTest::OLT, y, zero));
    Value isOff = op<AndIOp>(test(FloatTest::ONE, rest, zero), differs);
    if (wantsRest)
      return select(isOff, op<AddFOp>(rest, y), rest);
    Value quotient = op<math::RoundEvenOp>(op<DivFOp>(op<SubFOp>(x, rest), y));
    return select(test(FloatTest::OEQ, y, zero), op<DivFOp>(x, y),
                  select(isOff, op<SubFOp>(quotient, number(1)), quotient));
  }

  Value power(Value x, Value y) {
    FloatAttr known;
    double exponent = matchPattern(y, m_Constant(&known)) ? known.getValueAsDouble() : 0;
    if (exponent == 1 || exponent == 2 || exponent == 3)
      return exponent == 1 ? x : op<MulFOp>(x, exponent == 2 ? x : op<MulFOp>(x, x));
    if (exponent == -1)
      return op<DivFOp>(number(1), x);
    if (std::abs(exponent) != 0.5)
      return op<math::PowFOp>(x, y);
    // Unlike the square root, the power is positive at -0 and at -inf.
    Value root = select(test(FloatTest::OEQ, x, number(-kInfinity)), number(kInfinity),
                        op<math::AbsFOp>(op<math::SqrtOp>(x)));
    return exponent > 0 ? root : op<DivFOp>(number(1), root);
  }

  CodeBuilder &b;
  Type type;
};

/// The elementwise functions on integers and bool.
class IntegerFunctions {
public:
  IntegerFunctions(CodeBuilder &b, Type element)
      : b(b), type(registerType(element)), isSigned(!isUnsigned(element)) {}

  Value apply(ElementwiseKind kind, Value x, Value y) {
    switch (kind) {
    case Add:
      return isBool(type) ? op<OrIOp>(x, y) : b.add(x, y);
    case Sub:
      return b.sub(x, y);
    case Mul:
    case Square:
      return b.mul(x, y);
    case FloorDiv:
    case Mod:
      return floorDivide(x, y, kind == Mod);
    case Pow:
      return power(x, y);
    case Hash:
      return hash(x, y);
    case Relu:
      y = number(0);
      [[fallthrough]];
    case Maximum:
      return isSigned ? b.max(x, y) : op<MaxUIOp>(x, y);
    case Minimum:
      return isSigned ? b.min(x, y) : op<MinUIOp>(x, y);
    case LogicalAnd:
      return op<AndIOp>(x, y);
    case LogicalOr:
      return op<OrIOp>(x, y);
    case LogicalNot:
      return op<XOrIOp>(x, number(1));
    case SquaredDifference:
      x = b.sub(x, y);
      return b.mul(x, x);
    case Equal:
    case NotEqual:
      return op<CmpIOp>(kind == Equal ? IntTest::eq : IntTest::ne, x, y);
    case Less:
      return less(x, y);
    case Greater:
      return less(y, x);
    case LessEqual:
      return op<CmpIOp>(isSigned ? IntTest::sle : IntTest::ule, x, y);
    case GreaterEqual:
      return op<CmpIOp>(isSigned ? IntTest::sge : IntTest::uge, x, y);
    case Abs:
      return isSigned ? b.max(x, b.sub(number(0), x)) : x;
    case Ceil:
    case Floor:
    case Round:
      return x;
    case Neg:
      return b.sub(number(0), x);
    case IsFinite:
    case IsInfinite:
    case IsNegInfinite:
      return integer(b, b.getI1Type(), kind == IsFinite ? 1 : 0);
    default:
      llvm_unreachable("not a function of integers");
    }
  }

private:
  template <typename Op, typename... Operands>
  Value op(Operands... operands) {
    return b.createOrFold<Op>(operands...);
  }
  Value number(int64_t value) { return integer(b, type, value); }
  Value less(Value x, Value y) { return op<CmpIOp>(isSigned ? IntTest::slt : IntTest::ult, x, y); }
  Value equals(Value x, int64_t value) { return op<CmpIOp>(IntTest::eq, x, number(value)); }

  Value hash(Value seed, Value count) {
    auto times = [&](Value x, uint64_t factor) {
      return b.mul(x, number(static_cast<int64_t>(factor)));
    };
    auto fold = [&](Value x, int64_t bits) { return op<XOrIOp>(x, b.shiftDown(x, number(bits))); };
    Value state = b.add(seed, times(b.add(count, number(1)), 0x9e3779b97f4a7c15));
    return fold(times(fold(times(fold(state, 30), 0xbf58476d1ce4e5b9), 27), 0x94d049bb133111eb),
                31);
  }

  /// The divisors 0 and -1 can trap. For both, the quotient is the product and the rest is 0.
  Value floorDivide(Value x, Value y, bool wantsRest) {
    if (APInt known; isSigned && matchPattern(y, m_ConstantInt(&known)) &&
                     known.isStrictlyPositive() && known.isPowerOf2())
      return wantsRest ? op<AndIOp>(x, b.sub(y, number(1)))
                       : op<ShRSIOp>(x, number(known.logBase2()));
    Value isSpecial = isSigned ? op<OrIOp>(equals(y, 0), equals(y, -1)) : equals(y, 0);
    Value divisor = op<SelectOp>(isSpecial, number(1), y), zero = number(0);
    Value quotient = isSigned ? op<DivSIOp>(x, divisor) : op<DivUIOp>(x, divisor);
    Value rest = b.sub(x, b.mul(quotient, divisor));
    Value isOff = op<AndIOp>(op<CmpIOp>(IntTest::ne, rest, zero), less(op<XOrIOp>(rest, y), zero));
    if (wantsRest)
      return op<SelectOp>(isOff, b.add(rest, y), rest);
    return op<SelectOp>(isSpecial, b.mul(x, y),
                        op<SelectOp>(isOff, b.sub(quotient, number(1)), quotient));
  }

  /// Square and multiply, one step per bit. For a constant exponent most steps fold away.
  Value power(Value x, Value y) {
    Value result = number(1), square = x;
    for (unsigned bit = 0; bit < type.getIntOrFloatBitWidth(); ++bit) {
      Value isClear = equals(op<AndIOp>(op<ShRUIOp>(y, number(bit)), number(1)), 0);
      result = op<SelectOp>(isClear, result, b.mul(result, square));
      square = b.mul(square, square);
    }
    Value reciprocal = op<SelectOp>(op<OrIOp>(equals(x, 1), equals(x, -1)), result, number(0));
    return op<SelectOp>(less(y, number(0)), reciprocal, result);
  }

  CodeBuilder &b;
  Type type;
  bool isSigned;
};
} // namespace

static Value apply(CodeBuilder &b, ElementwiseKind kind, Type element, Value x, Value y) {
  return isFloat(element) ? FloatFunctions(b, computeType(element)).apply(kind, x, y)
                          : IntegerFunctions(b, element).apply(kind, x, y);
}

Value emitElementwise(CodeBuilder &b, ElementwiseOp op, ValueRange operands) {
  ElementwiseKind kind = op.getKind();
  ElementwiseTypes types = getElementwiseTypes(op);
  // As in PyTorch, arithmetic on half types sees a wider scalar operand before any rounding.
  Type type = isa<CombineOp>(op) ? computeType(types.operands) : types.operands;
  auto operand = [&](size_t i) {
    return emitConversion(b, operands[i], elementTypeOf(op->getOperand(i)), type);
  };
  if (kind == Cast)
    return operand(0);
  if (kind == Where)
    return SelectOp::create(b, operands[0], operand(1), operand(2));
  if (kind == Clip)
    return apply(b, Minimum, type, apply(b, Maximum, type, operand(0), operand(1)), operand(2));
  Value x = operand(0), y = operands.size() > 1 ? operand(1) : x;
  return roundTo(b, apply(b, kind, type, x, y), types.result);
}

Value emitReduction(CodeBuilder &b, ReduceMode mode, Value accumulator, Value value) {
  if (mode == ReduceMode::MaxNum)
    return MaxNumFOp::create(b, accumulator, value);
  if (mode == ReduceMode::Sum)
    return isFloat(value.getType()) ? Value(AddFOp::create(b, accumulator, value))
                                    : AddIOp::create(b, accumulator, value);
  // Not folded, so that a target finds the op even if the value is a constant.
  bool isMax = mode == ReduceMode::Max;
  if (isFloat(value.getType()))
    return apply(b, isMax ? Maximum : Minimum, value.getType(), accumulator, value);
  return isMax ? Value(MaxSIOp::create(b, accumulator, value))
               : MinSIOp::create(b, accumulator, value);
}

} // namespace rf
