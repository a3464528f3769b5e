//===- CArrays.h - Between the arrays of rf_model.h and those of the runtime ===//
#pragma once

#include "rf/Runtime/Array.h"
#include "rf/Runtime/rf_model.h"

namespace rf::runtime {

/// The result points into `array`, which is plain.
inline rf_array toC(const Array &array) {
  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals.
  return {info(array.dtype).name.data(), static_cast<int>(array.shape.size()), array.shape.data(),
          array.data};
}

/// A view without an owner, or nothing if `array` has no known dtype or no shape.
inline std::optional<Array> fromC(const rf_array &array) {
  std::optional<DType> dtype = findDType(array.dtype ? array.dtype : "");
  if (!dtype || array.rank < 0 || (array.rank > 0 && !array.shape))
    return std::nullopt;
  Array view;
  view.dtype = *dtype;
  view.shape.assign(array.shape, array.shape + array.rank);
  view.data = const_cast<void *>(array.data);
  return view;
}

} // namespace rf::runtime
