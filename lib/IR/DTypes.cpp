#include "rf/IR/DTypes.h"

#include "rf/IR/Dims.h"

namespace rf {

static SmallVector<std::pair<StringRef, Type>, 10> allDTypes(MLIRContext *context) {
  Builder b(context);
  return {{"bool", b.getI1Type()},     {"uint8", b.getIntegerType(8, /*isSigned=*/false)},
          {"int8", b.getI8Type()},     {"int16", b.getI16Type()},
          {"int32", b.getI32Type()},   {"int64", b.getI64Type()},
          {"float16", b.getF16Type()}, {"bfloat16", b.getBF16Type()},
          {"float32", b.getF32Type()}, {"float64", b.getF64Type()}};
}

StringRef dtypeName(Type type) {
  for (auto [name, candidate] : allDTypes(type.getContext()))
    if (candidate == type)
      return name;
  return {};
}

Type parseDType(MLIRContext *context, StringRef name) {
  for (auto [candidate, type] : allDTypes(context))
    if (candidate == name)
      return type;
  return {};
}

Type computeType(Type type) { return isHalf(type) ? Float32Type::get(type.getContext()) : type; }

KindInfo getKindInfo(ElementwiseKind kind) {
  using enum ElementwiseKind;
  using enum KindFamily;
  using enum TypeRule;
  switch (kind) {
  case Add:
  case Mul:
  case Maximum:
  case Minimum:
    return {Combine, Any, 1};
  case Sub:
  case SquaredDifference:
    return {Combine, Number, 1};
  case TrueDiv:
    return {Combine, Fractional, 6};
  case FloorDiv:
  case Mod:
  case Pow:
    return {Combine, Number, 30};
  case LogicalAnd:
  case LogicalOr:
    return {Combine, Logical, 1};
  case LogAddExp:
    return {Combine, FloatOnly, 25};
  case Hash:
    return {Combine, WordOnly, 25};
  case Equal:
  case NotEqual:
  case Less:
  case LessEqual:
  case Greater:
  case GreaterEqual:
    return {Compare, Predicate, 1};
  case Sqrt:
  case Rsqrt:
  case Reciprocal:
    return {Activation, Fractional, 8};
  case Exp:
  case ExpNonpositive:
  case Log:
  case Tanh:
  case Sigmoid:
  case Silu:
    return {Activation, Fractional, 15};
  case Expm1:
  case Log1p:
  case LogSigmoid:
  case Sin:
  case Cos:
  case Elu:
  case Selu:
  case Gelu:
    return {Activation, Fractional, 25};
  case Square:
  case Abs:
  case Ceil:
  case Floor:
  case Round:
  case Relu:
  case Neg:
    return {Activation, Number, 1};
  case LogicalNot:
    return {Activation, Logical, 1};
  case IsFinite:
  case IsInfinite:
  case IsNegInfinite:
    return {Activation, Predicate, 1};
  case Where:
  case Clip:
  case Cast:
    return {Other, Any, 1};
  }
  llvm_unreachable("unknown elementwise kind");
}

llvm::Expected<ElementwiseKind> lookupKind(KindFamily family, StringRef name) {
  SmallVector<StringRef> known;
  for (unsigned i = 0; i <= getMaxEnumValForElementwiseKind(); ++i) {
    auto kind = static_cast<ElementwiseKind>(i);
    if (getKindInfo(kind).family != family)
      continue;
    if (stringifyEnum(kind) == name)
      return kind;
    known.push_back(stringifyEnum(kind));
  }
  return llvm::createStringError("unknown kind '" + name + "'; the known ones are " +
                                 llvm::join(known, ", "));
}

static int typeClass(Type type) { return isFloat(type) ? 2 : static_cast<int>(isInt(type)); }

static Type widerType(Type a, Type b) {
  if (!a || !b || a == b)
    return a ? a : b;
  if (typeClass(a) != typeClass(b))
    return typeClass(a) > typeClass(b) ? a : b;
  if (a.getIntOrFloatBitWidth() != b.getIntOrFloatBitWidth())
    return a.getIntOrFloatBitWidth() > b.getIntOrFloatBitWidth() ? a : b;
  // f16 with bf16, or i8 with ui8: neither holds the other.
  return isFloat(a) ? computeType(a) : IntegerType::get(a.getContext(), 16);
}

/// PyTorch's rule: an operand without dims counts only if it is of a higher class.
static Type promote(ArrayRef<Operand> operands) {
  Type withDims, withoutDims;
  for (const Operand &operand : operands) {
    Type &group = operand.hasDims ? withDims : withoutDims;
    group = widerType(group, operand.type);
  }
  if (withDims && withoutDims && typeClass(withDims) >= typeClass(withoutDims))
    return withDims;
  return widerType(withDims, withoutDims);
}

static llvm::Error refuse(StringRef what, StringRef needs, Type got) {
  return llvm::createStringError(what + " needs " + needs + ", not " + dtypeName(got));
}

llvm::Expected<ElementwiseTypes> inferElementwiseTypes(ElementwiseKind kind,
                                                       ArrayRef<Operand> operands) {
  if (kind == ElementwiseKind::Where) {
    if (!isBool(operands[0].type))
      return refuse("where", "a bool condition", operands[0].type);
    return ElementwiseTypes{operands[1].type, operands[1].type};
  }
  Type type = promote(operands);
  Builder b(type.getContext());
  switch (getKindInfo(kind).rule) {
  case TypeRule::Any:
    break;
  case TypeRule::Number:
    if (isBool(type))
      return refuse(stringifyEnum(kind), "numbers", type);
    break;
  case TypeRule::Fractional:
    type = isFloat(type) ? type : b.getF32Type();
    break;
  case TypeRule::FloatOnly:
    if (!isFloat(type))
      return refuse(stringifyEnum(kind), "floats", type);
    break;
  case TypeRule::WordOnly:
    if (!type.isInteger(64))
      return refuse(stringifyEnum(kind), "int64", type);
    break;
  case TypeRule::Predicate:
    return ElementwiseTypes{type, b.getI1Type()};
  case TypeRule::Logical:
    type = b.getI1Type();
    break;
  }
  return ElementwiseTypes{type, type};
}

llvm::Expected<ElementwiseTypes> inferElementwiseTypes(ElementwiseKind kind, ValueRange operands) {
  return inferElementwiseTypes(kind, llvm::map_to_vector(operands, [](Value value) {
                                 return Operand{elementTypeOf(value), !dimsOf(value).empty()};
                               }));
}

ElementwiseTypes getElementwiseTypes(ElementwiseOp op) {
  Type result = elementTypeOf(op->getResult(0));
  if (op.getKind() == ElementwiseKind::Cast)
    return {result, result};
  return llvm::cantFail(inferElementwiseTypes(op.getKind(), op->getOperands()));
}

llvm::Expected<Type> inferReduceType(ReduceMode mode, Type source) {
  using enum ReduceMode;
  Builder b(source.getContext());
  switch (mode) {
  case Sum:
    return isFloat(source) ? source : b.getI64Type();
  case Max:
  case Min:
    return source;
  case Mean:
  case MaxNum:
    if (!isFloat(source))
      return refuse(stringifyEnum(mode), "floats", source);
    return source;
  case LogSumExp:
  case LogMeanExp:
    return isFloat(source) ? source : b.getF32Type();
  case ArgMax:
  case ArgMin:
    return b.getI64Type();
  case Any:
  case All:
    if (!isBool(source))
      return refuse(stringifyEnum(mode), "bool", source);
    return source;
  }
  llvm_unreachable("unknown reduce mode");
}

llvm::Expected<Type> inferScatterType(ReduceMode mode, Type source, Type indices) {
  using enum ReduceMode;
  switch (mode) {
  case Sum:
  case Max:
  case Min:
    return source;
  case Mean:
    return isFloat(source) ? source : Float32Type::get(source.getContext());
  case LogSumExp:
  case LogMeanExp:
    if (!isFloat(source))
      return refuse(stringifyEnum(mode), "floats", source);
    return source;
  case ArgMax:
    return indices;
  default:
    return llvm::createStringError(
        "scatter has no mode '" + stringifyEnum(mode) +
        "'; its modes are sum, max, min, mean, logsumexp, logmeanexp, argmax");
  }
}

TypedAttr getNeutralElement(ReduceMode mode, Type type) {
  using enum ReduceMode;
  if (mode == Sum)
    return Builder(type.getContext()).getZeroAttr(type);
  bool lowest = llvm::is_contained({Max, MaxNum, Any, LogSumExp}, mode);
  if (!lowest && mode != Min && mode != All)
    return {};
  if (auto floatType = dyn_cast<FloatType>(type))
    return FloatAttr::get(type, APFloat::getInf(floatType.getFloatSemantics(), lowest));
  if (mode == LogSumExp)
    return {};
  unsigned width = type.getIntOrFloatBitWidth();
  bool isUnsigned = isBool(type) || type.isUnsignedInteger();
  return IntegerAttr::get(type, lowest ? APSInt::getMinValue(width, isUnsigned)
                                       : APSInt::getMaxValue(width, isUnsigned));
}

TypedAttr getSplat(Value value) {
  while (isa_and_nonnull<ExpandDimsOp, TransposeOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  auto constant = value.getDefiningOp<ConstantOp>();
  if (!constant)
    return {};
  auto elements = dyn_cast<DenseElementsAttr>(constant.getValue());
  if (!elements)
    return constant.getValue();
  bool isSplat = elements.isSplat() && !elements.empty();
  return isSplat ? cast<TypedAttr>(elements.getSplatValue<Attribute>()) : TypedAttr();
}

} // namespace rf
