//===- Isolate.h - Cuts moved code loose from where it came from ----------===//
#pragma once

#include "mlir/IR/Region.h"

namespace rf {

/// Copies the constants that `region` uses from elsewhere to its start, and gives all other such
/// values.
llvm::SmallVector<mlir::Value> copyConstantsInto(mlir::Region &region);

} // namespace rf
