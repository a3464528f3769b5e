//===- Dims.h - Lists of dims and what follows from their lengths ---------===//
#pragma once

#include "rf/IR/Dialect.h"

namespace rf {

using Dims = SmallVector<DimAttr, 6>;
using DimsRef = ArrayRef<DimAttr>;

inline TensorType typeOf(Value tensor) { return cast<TensorType>(tensor.getType()); }
inline DimsRef dimsOf(Value tensor) { return typeOf(tensor).getDims(); }
inline Type elementTypeOf(Value tensor) { return typeOf(tensor).getElementType(); }
inline DimAttr tagOf(Value dim) { return cast<DimType>(dim.getType()).getTag(); }
inline bool isTensor(Value value) { return isa<TensorType>(value.getType()); }

/// The dims of a tensor, or those that the lengths of a dim vary over.
inline DimsRef axesOf(Value value) {
  return isTensor(value) ? dimsOf(value) : tagOf(value).getPer();
}

Dims toDims(ArrayAttr array);
ArrayAttr toArrayAttr(MLIRContext *context, DimsRef dims);

/// Set operations that keep the order of `a`.
Dims unite(DimsRef a, DimsRef b);
Dims subtract(DimsRef a, DimsRef b);
Dims intersect(DimsRef a, DimsRef b);
bool isSubset(DimsRef a, DimsRef b);
bool isSameSet(DimsRef a, DimsRef b);

/// The dims of all the tensors among `values`.
Dims uniteDims(ValueRange values);

/// `dims` and all that their lengths depend on, directly or not.
Dims withAncestors(DimsRef dims);

/// Whether `dim` ends at its lengths in a tensor over `space`, rather than at its extent.
bool isBoundedByLengths(DimAttr dim, DimsRef space);

/// Whether some dim of `space` has lengths that vary over `dim`.
bool boundsAnother(DimAttr dim, DimsRef space);

/// The dims whose lengths decide which positions an op along `axes` sees in a tensor over `space`:
/// ragged axes, and dims whose lengths vary over an axis. At each time, a sum over the batch sees
/// only the sequences that reach it.
Dims maskedDims(DimsRef space, DimsRef axes);

/// The dims over which a scatter reads its source and indices.
Dims spaceOf(ScatterOp op);

/// The dims whose lengths a masked scatter respects, and along which its padding is therefore 0. As
/// in RETURNN, those of the buckets count in every mode but sum.
Dims respectedDims(ScatterOp op);

/// `dims` in their order, except that each comes after those that its lengths vary over.
Dims parentsFirst(DimsRef dims);

/// The size of a derivation on known sizes without the stop at 0; none if it is undefined.
std::optional<int64_t> applyDerivation(DeriveKind kind, int64_t lhs, int64_t rhs);

/// A name in double quotes, or a list of them in brackets, for messages.
std::string describe(DimAttr dim);
std::string describe(DimsRef dims);

/// `file:line: ` if the location has those, else nothing.
std::string describeLocation(Location location);

} // namespace rf
