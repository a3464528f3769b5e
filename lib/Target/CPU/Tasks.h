//===- Tasks.h - Hands parallel loops to the runtime ----------------------===//
#pragma once

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"

namespace rf {

/// Moves the body of each `scf.forall` into a function over a range of tasks, and calls
/// `rf_parallel_for` with it. What an outermost body allocates becomes the thread's scratch memory.
mlir::LogicalResult outlineTasks(mlir::ModuleOp module, const mlir::LLVMTypeConverter &converter);

} // namespace rf
