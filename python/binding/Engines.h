//===- Engines.h - Compiled code and the interpreter behind one interface -===//
//
// These functions throw a runtime::Error if the weights do not fit the program.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "Function.h"
#include "rf/Driver/Compiler.h"

namespace rf::python {

std::unique_ptr<Engine> createNativeEngine(LoadedCode code, const runtime::NamedArrays &weights,
                                           int threads);

/// `module` holds the program `main`.
std::unique_ptr<Engine> createInterpreterEngine(std::shared_ptr<mlir::MLIRContext> context,
                                                mlir::OwningOpRef<mlir::ModuleOp> module,
                                                const runtime::NamedArrays &weights);

} // namespace rf::python
