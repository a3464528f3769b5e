//===- DTypes.h - Element types and the rules that give them --------------===//
#pragma once

#include "rf/IR/Dialect.h"

#include "llvm/Support/Error.h"

namespace rf {

inline bool isBool(Type type) { return type.isInteger(1); }
inline bool isFloat(Type type) { return isa<FloatType>(type); }
/// An integer type other than bool.
inline bool isInt(Type type) { return isa<IntegerType>(type) && !isBool(type); }
inline bool isHalf(Type type) { return type.isF16() || type.isBF16(); }

/// The name that NumPy and RETURNN use, or nothing if rf lacks the type.
StringRef dtypeName(Type type);
/// The inverse of dtypeName; null for an unknown name.
Type parseDType(MLIRContext *context, StringRef name);

/// The type in which values of `type` are computed: f32 for the half types.
Type computeType(Type type);

enum class KindFamily : uint8_t { Combine, Compare, Activation, Other };

/// How an elementwise function treats the promoted type of its operands.
enum class TypeRule : uint8_t {
  Any,        ///< keeps it
  Number,     ///< keeps it, but refuses bool
  Fractional, ///< computes integers in f32
  FloatOnly,  ///< refuses all but floats
  WordOnly,   ///< refuses all but i64
  Predicate,  ///< computes in it and gives bool
  Logical,    ///< computes in bool
};

struct KindInfo {
  KindFamily family;
  TypeRule rule;
  /// Roughly the number of vector instructions.
  unsigned cost;
};
KindInfo getKindInfo(ElementwiseKind kind);

/// The kind of that name in `family`, or an error that lists the known ones.
llvm::Expected<ElementwiseKind> lookupKind(KindFamily family, StringRef name);

/// What matters about an operand for promotion.
struct Operand {
  Type type;
  bool hasDims;
};

struct ElementwiseTypes {
  /// What the operands are converted to, a condition aside.
  Type operands;
  Type result;
};

/// The types of an elementwise function other than a cast.
llvm::Expected<ElementwiseTypes> inferElementwiseTypes(ElementwiseKind kind,
                                                       ArrayRef<Operand> operands);
llvm::Expected<ElementwiseTypes> inferElementwiseTypes(ElementwiseKind kind, ValueRange operands);
/// The types of a verified op.
ElementwiseTypes getElementwiseTypes(ElementwiseOp op);

llvm::Expected<Type> inferReduceType(ReduceMode mode, Type source);
llvm::Expected<Type> inferScatterType(ReduceMode mode, Type source, Type indices);

/// The value that leaves a reduction in the mode sum, max, maxnum, min, any, all or logsumexp
/// unchanged; null for the other modes.
TypedAttr getNeutralElement(ReduceMode mode, Type type);

/// The number that `value` holds everywhere, if it is a constant; else null.
TypedAttr getSplat(Value value);

} // namespace rf
