//===- Scalars.h - Functions of single numbers and of lists of them -------===//
#pragma once

#include "rf/IR/DTypes.h"
#include "rf/Interpreter/Interpreter.h"

namespace rf::interpreter {

Scalar toScalar(Attribute number);

/// The meaning of `rf.cast`.
Scalar convert(Scalar value, Type from, Type to);

/// Rounds an exact result to its type.
Scalar roundTo(Scalar value, Type type);

/// An elementwise function of arguments of `type`. Integer division by zero gives 0.
Scalar evaluate(ElementwiseKind kind, Type type, ArrayRef<Scalar> arguments);

/// Reduces values of `type`. The result of argmax and argmin indexes `values`, and is -1 if empty.
Scalar reduce(ReduceMode mode, Type type, ArrayRef<Scalar> values);

} // namespace rf::interpreter
