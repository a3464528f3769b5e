//===- Graph.h - Draws the kernels of a program ---------------------------===//
#pragma once

#include "Progress.h"
#include "rf/Driver/Compiler.h"

namespace rf {

/// Forms the kernels, and gives their graph in the language of Graphviz.
mlir::FailureOr<std::string> drawGraph(mlir::ModuleOp module, const CompileOptions &options,
                                       Progress &progress);

} // namespace rf
