//===- Verify.h - Checks that the op verifiers share ----------------------===//
#pragma once

#include "rf/IR/DTypes.h"
#include "rf/IR/Dims.h"

namespace rf {

/// `result` has the `expected` dims, in any order.
LogicalResult verifyResultDims(Operation *op, Value result, DimsRef expected);

/// `result` has the inferred element type.
LogicalResult verifyResultType(Operation *op, Value result, llvm::Expected<Type> expected);

/// `axes` are distinct dims of `available`. `action` completes "cannot ... <dim>".
LogicalResult verifyAxesOf(Operation *op, StringRef action, DimsRef axes, DimsRef available);

/// `values` are those of the dynamic dims among the distinct `dims`.
LogicalResult verifyDimValues(Operation *op, DimsRef dims, ValueRange values);

LogicalResult verifyIntegers(Operation *op, StringRef role, Value tensor);

/// `tensor`, if given, can be broadcast to `result`.
LogicalResult verifyBroadcastsTo(Operation *op, StringRef role, Value tensor, Value result);

} // namespace rf
