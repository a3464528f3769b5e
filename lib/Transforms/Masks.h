//===- Masks.h - Recognizes sequence masks --------------------------------===//
#pragma once

#include "rf/IR/Dims.h"

namespace rf {

/// The dim whose sequence mask `iota < lengths` this is, or null.
DimAttr matchMask(Value tensor);

/// Whether an `rf.where` has put `fill` into the padding of all `dims`.
bool isMaskedWith(Value tensor, DimsRef dims, TypedAttr fill);

} // namespace rf
