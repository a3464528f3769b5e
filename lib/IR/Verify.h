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

LogicalResult verifyFloats(Operation *op, Value tensor);
LogicalResult verifyIntegers(Operation *op, StringRef role, Value tensor);

/// `tensor`, if given, can be broadcast to `result`.
LogicalResult verifyBroadcastsTo(Operation *op, StringRef role, Value tensor, Value result);

/// The first result has the `kept` dims and the `added` ones, which are all different.
LogicalResult verifyAddedDims(Operation *op, DimsRef kept, DimsRef added);

/// `tensor`, if given, has the element type of the first result and only dims among `kept`.
LogicalResult verifyFill(Operation *op, Value tensor, DimsRef kept);

/// The list called `name` has `expected` entries.
LogicalResult verifyCount(Operation *op, StringRef name, size_t count, size_t expected);

/// All `values` are within `[lowest, 2^31)`.
LogicalResult verifyRange(Operation *op, StringRef name, ArrayRef<int64_t> values, int64_t lowest);

/// The first result is the op's source with the dims `into` and `added` in place of `along` and
/// `removed`.
template <typename Op>
LogicalResult verifyAlongInto(Op op, StringRef action, DimsRef added = {}, DimsRef removed = {}) {
  Dims along = toDims(op.getAlong()), into = toDims(op.getInto());
  llvm::append_range(along, removed);
  if (failed(verifyAxesOf(op, action, along, dimsOf(op.getSource()))) ||
      failed(verifyDimValues(op, into, op.getDims())))
    return failure();
  llvm::append_range(into, added);
  return success(succeeded(verifyAddedDims(op, subtract(dimsOf(op.getSource()), along), into)) &&
                 succeeded(verifyResultType(op, op->getResult(0), elementTypeOf(op.getSource()))));
}

} // namespace rf
