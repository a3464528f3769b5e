//===- Scalars.h - Code for single elements -------------------------------===//
//
// In registers, integers are signless and the half types are f32 values that are already rounded.
// The functions take the rf element type beside such a value.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "rf/Conversion/CodeBuilder.h"
#include "rf/IR/Dialect.h"

namespace rf {

Type registerType(Type element);

Value emitConstant(CodeBuilder &b, TypedAttr number);
Value fromStorage(CodeBuilder &b, Value stored, Type element);
Value toStorage(CodeBuilder &b, Value value, Type element);
/// What `rf.cast` does.
Value emitConversion(CodeBuilder &b, Value value, Type from, Type to);
Value emitElementwise(CodeBuilder &b, ElementwiseOp op, ValueRange operands);
/// One step of a core reduction.
Value emitReduction(CodeBuilder &b, ReduceMode mode, Value accumulator, Value value);

} // namespace rf
