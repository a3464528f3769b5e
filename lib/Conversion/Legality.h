//===- Legality.h - What the conversion takes -----------------------------===//
#pragma once

#include "rf/IR/Dialect.h"

namespace rf {

/// Checks that a program is as `--rf-form-kernels` and `--rf-plan-memory` leave it.
LogicalResult verifyPlanned(func::FuncOp function, bool isForGPU);

} // namespace rf
