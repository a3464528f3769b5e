//===- Dialect.h - The rf dialect with its attributes, types and ops ------===//
#pragma once

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "rf/Dialect.h.inc"
#include "rf/Enums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "rf/Attrs.h.inc"
#define GET_TYPEDEF_CLASSES
#include "rf/Types.h.inc"

namespace rf {
using namespace mlir;

/// The most dims that a tensor may have, and that a dim may depend on.
constexpr unsigned kMaxRank = 16;
/// The largest length of a dim. Tensors may have more elements than that.
constexpr int64_t kMaxLength = std::numeric_limits<int32_t>::max();

/// Checks the rules that concern a function as a whole.
LogicalResult verifyProgram(func::FuncOp function);

/// Calls verifyProgram once per function, for its first rf op.
LogicalResult verifyInProgram(Operation *op);

template <typename ConcreteType>
struct InProgram : OpTrait::TraitBase<ConcreteType, InProgram> {
  static LogicalResult verifyTrait(Operation *op) { return verifyInProgram(op); }
};
} // namespace rf

#include "rf/Interfaces.h.inc"

#define GET_OP_CLASSES
#include "rf/Ops.h.inc"

namespace rf {
inline bool isProduct(Operation *op) { return isa_and_nonnull<MatmulOp, AttentionOp>(op); }

/// Whether a kernel stores the result of `op`.
inline bool isStored(Operation *op) {
  return isa_and_nonnull<ReduceOp, KeepOp>(op) || isProduct(op);
}

/// Whether a kernel computes the result of `op` wherever it is read.
inline bool isInlined(Operation *op) {
  return isa_and_nonnull<ElementwiseOp, ConstantOp, IotaOp, DimSizeOp, DimExtentOp, ExpandDimsOp,
                         TransposeOp, GatherOp>(op);
}
} // namespace rf
