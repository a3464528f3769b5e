//===- OpSyntax.cpp - Parsers and printers of the ops ---------------------===//
#include "rf/IR/DTypes.h"
#include "rf/IR/Dims.h"

using namespace rf;
using Unresolved = OpAsmParser::UnresolvedOperand;

/// The types of the values that go with `dims`, of which `count` were given.
static ParseResult inferDimTypes(OpAsmParser &parser, SMLoc place, DimsRef dims, size_t count,
                                 SmallVectorImpl<Type> &types) {
  Dims dynamic = llvm::filter_to_vector<6>(dims, [](DimAttr dim) { return !dim.isStatic(); });
  if (dynamic.size() != count)
    return parser.emitError(place) << "expected the values of the dynamic dims "
                                   << describe(dynamic) << ", but got " << count << " values";
  for (DimAttr dim : dynamic)
    types.push_back(DimType::get(parser.getContext(), dim));
  return success();
}

/// `[#B, #T, #F](%b, %t)`: dims, and the values of the dynamic ones.
static ParseResult parseBoundDims(OpAsmParser &parser, ArrayAttr &dims,
                                  SmallVectorImpl<Unresolved> &values,
                                  SmallVectorImpl<Type> &types) {
  SMLoc place = parser.getCurrentLocation();
  if (parser.parseAttribute(dims) ||
      parser.parseOperandList(values, OpAsmParser::Delimiter::OptionalParen))
    return failure();
  if (!llvm::all_of(dims, llvm::IsaPred<DimAttr>))
    return parser.emitError(place, "expected a list of dims");
  return inferDimTypes(parser, place, toDims(dims), values.size(), types);
}

static void printBoundDims(OpAsmPrinter &printer, Operation *, ArrayAttr dims, ValueRange values,
                           TypeRange) {
  printer << dims;
  if (!values.empty())
    printer << "(" << values << ")";
}

static ParseResult parseKind(OpAsmParser &parser, ElementwiseKindAttr &kind, KindFamily family) {
  SMLoc place = parser.getCurrentLocation();
  StringRef name;
  if (parser.parseKeyword(&name))
    return failure();
  llvm::Expected<ElementwiseKind> found = lookupKind(family, name);
  if (!found)
    return parser.emitError(place, llvm::toString(found.takeError()));
  kind = ElementwiseKindAttr::get(parser.getContext(), *found);
  return success();
}

static void printKind(OpAsmPrinter &printer, Operation *, ElementwiseKindAttr kind, KindFamily) {
  printer << stringifyEnum(kind.getValue());
}

/// The type of a constant, which goes without saying for a plain number.
static ParseResult parseConstantType(OpAsmParser &parser, TypedAttr value, Type &type) {
  SMLoc place = parser.getCurrentLocation();
  if (succeeded(parser.parseOptionalArrow()))
    return parser.parseType(type);
  type = parser.getChecked<rf::TensorType>(place, parser.getContext(), DimsRef(), value.getType(),
                                           DimAttr());
  return success(type != nullptr);
}

static void printConstantType(OpAsmPrinter &printer, Operation *, TypedAttr value,
                              rf::TensorType type) {
  if (isa<ShapedType>(value.getType()) || type.getSparseDim())
    printer << " -> " << Type(type);
}

#define GET_OP_CLASSES
#include "rf/Ops.cpp.inc"

ParseResult IotaOp::parse(OpAsmParser &parser, OperationState &result) {
  SMLoc place = parser.getCurrentLocation();
  SmallVector<Unresolved> values;
  SmallVector<Type> types;
  rf::TensorType type;
  if (parser.parseOperandList(values) || parser.parseOptionalAttrDict(result.attributes) ||
      parser.parseColonType(type) ||
      inferDimTypes(parser, place, type.getDims(), values.size(), types))
    return failure();
  result.addTypes(type);
  return parser.resolveOperands(values, types, place, result.operands);
}

void IotaOp::print(OpAsmPrinter &printer) {
  if (!getDims().empty())
    printer << " " << getDims();
  printer.printOptionalAttrDict((*this)->getAttrs());
  printer << " : " << Type(getType());
}

ParseResult DeriveDimOp::parse(OpAsmParser &parser, OperationState &result) {
  SMLoc place = parser.getCurrentLocation();
  auto &properties = result.getOrAddProperties<Properties>();
  StringRef name;
  if (parser.parseKeyword(&name))
    return failure();
  std::optional<DeriveKind> kind = symbolizeDeriveKind(name);
  if (!kind) {
    InFlightDiagnostic error = parser.emitError(place, "unknown kind '" + name + "'");
    for (unsigned i = 0; i <= getMaxEnumValForDeriveKind(); ++i)
      error << (i == 0 ? "; the known ones are " : ", ")
            << stringifyEnum(static_cast<DeriveKind>(i));
    return error;
  }
  properties.kind = DeriveKindAttr::get(parser.getContext(), *kind);

  SmallVector<Unresolved> values;
  auto parseSide = [&](IntegerAttr &constant) -> ParseResult {
    int64_t number = 0;
    OptionalParseResult parsed = parser.parseOptionalInteger(number);
    if (!parsed.has_value())
      return parser.parseOperand(values.emplace_back());
    constant = parser.getBuilder().getI64IntegerAttr(number);
    return *parsed;
  };
  if (parseSide(properties.lhs_constant) || parser.parseComma() ||
      parseSide(properties.rhs_constant))
    return failure();
  if (succeeded(parser.parseOptionalKeyword("from")) && parser.parseAttribute(properties.from))
    return failure();
  SmallVector<Type> types;
  return failure(parser.parseOptionalAttrDict(result.attributes) ||
                 parser.parseColonTypeList(types) || parser.parseArrow() ||
                 parser.parseType(result.types.emplace_back()) ||
                 parser.resolveOperands(values, types, place, result.operands));
}

void DeriveDimOp::print(OpAsmPrinter &printer) {
  printer << " " << stringifyEnum(getKind()) << " ";
  llvm::interleaveComma(ArrayRef{getLhs(), getRhs()}, printer, [&](OpFoldResult side) {
    if (auto value = dyn_cast<Value>(side))
      printer << value;
    else
      printer << cast<IntegerAttr>(cast<Attribute>(side)).getInt();
  });
  if (getFromAttr())
    printer << " from " << Attribute(getFromAttr());
  printer.printOptionalAttrDict((*this)->getAttrs(), getAttributeNames());
  printer << " : " << getDims().getTypes() << " -> " << Type(getType());
}
