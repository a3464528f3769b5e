#include "rf/IR/Dims.h"

#include "llvm/Support/CheckedArithmetic.h"

namespace rf {

Dims toDims(ArrayAttr array) { return Dims(array.getAsRange<DimAttr>()); }

ArrayAttr toArrayAttr(MLIRContext *context, DimsRef dims) {
  return ArrayAttr::get(context, SmallVector<Attribute>(dims));
}

Dims unite(DimsRef a, DimsRef b) {
  Dims result(a);
  for (DimAttr dim : b)
    if (!llvm::is_contained(result, dim))
      result.push_back(dim);
  return result;
}

Dims subtract(DimsRef a, DimsRef b) {
  return llvm::filter_to_vector<6>(a, [&](DimAttr dim) { return !llvm::is_contained(b, dim); });
}

Dims intersect(DimsRef a, DimsRef b) {
  return llvm::filter_to_vector<6>(a, [&](DimAttr dim) { return llvm::is_contained(b, dim); });
}

bool isSubset(DimsRef a, DimsRef b) {
  return llvm::all_of(a, [&](DimAttr dim) { return llvm::is_contained(b, dim); });
}

bool isSameSet(DimsRef a, DimsRef b) { return isSubset(a, b) && isSubset(b, a); }

Dims uniteDims(ValueRange values) {
  Dims result;
  for (Value value : llvm::make_filter_range(values, isTensor))
    result = unite(result, dimsOf(value));
  return result;
}

Dims withAncestors(DimsRef dims) {
  Dims result = unite({}, dims);
  for (size_t i = 0; i < result.size(); ++i)
    result = unite(result, result[i].getPer());
  return result;
}

bool isBoundedByLengths(DimAttr dim, DimsRef space) {
  return dim.isRagged() && isSubset(dim.getPer(), space);
}

bool boundsAnother(DimAttr dim, DimsRef space) {
  return llvm::any_of(space, [&](DimAttr other) {
    return isBoundedByLengths(other, space) && llvm::is_contained(other.getPer(), dim);
  });
}

Dims maskedDims(DimsRef space, DimsRef axes) {
  return llvm::filter_to_vector<6>(space, [&](DimAttr dim) {
    return isBoundedByLengths(dim, space) &&
           (llvm::is_contained(axes, dim) || !intersect(dim.getPer(), axes).empty());
  });
}

Dims spaceOf(ScatterOp op) { return unite(dimsOf(op.getSource()), dimsOf(op.getIndices())); }

Dims respectedDims(ScatterOp op) {
  Dims over = toDims(op.getOver()), read = unite(over, maskedDims(spaceOf(op), over));
  return op.getMode() == ReduceMode::Sum ? read : unite(read, toDims(op.getInto()));
}

Dims parentsFirst(DimsRef dims) {
  Dims result;
  for (DimAttr dim : dims)
    if (!llvm::is_contained(result, dim)) {
      result = unite(result, parentsFirst(intersect(dims, dim.getPer())));
      result.push_back(dim);
    }
  return result;
}

std::optional<int64_t> applyDerivation(DeriveKind kind, int64_t lhs, int64_t rhs) {
  switch (kind) {
  case DeriveKind::Add:
    return llvm::checkedAdd(lhs, rhs);
  case DeriveKind::Sub:
  case DeriveKind::SubLeft:
    return llvm::checkedSub(lhs, rhs);
  case DeriveKind::Mul:
    return llvm::checkedMul(lhs, rhs);
  default:
    if (rhs == 0 || llvm::divideSignedWouldOverflow(lhs, rhs))
      return std::nullopt;
    if (kind == DeriveKind::CeilDiv || kind == DeriveKind::CeilDivLeft)
      return llvm::divideCeilSigned(lhs, rhs);
    return llvm::divideFloorSigned(lhs, rhs);
  }
}

std::string describe(DimAttr dim) { return ("\"" + dim.getName() + "\"").str(); }

std::string describe(DimsRef dims) {
  auto names = llvm::map_to_vector(dims, [](DimAttr dim) { return describe(dim); });
  return "[" + llvm::join(names, ", ") + "]";
}

std::string describeLocation(Location location) {
  auto place = location->findInstanceOf<FileLineColLoc>();
  return place ? (place.getFilename().strref() + ":" + Twine(place.getLine()) + ": ").str() : "";
}

} // namespace rf
