//===- Passes.h - Passes from linalg to NVVM ------------------------------===//
#pragma once

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/Pass.h"

namespace rf {
#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "rf/NVIDIAPasses.h.inc"
} // namespace rf
