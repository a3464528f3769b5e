//===- RegisterKernels.h - Functions for products and transposes ----------===//
//
// A matrix is three arguments: a flat memref, an offset, and the distance between its rows.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "Arithmetic.h"

namespace rf {

/// Takes the left side, the right side, the sums, their rows and columns, the depth, whether the
/// sums start from 0, the distance between the columns of the left side, and the next product's
/// right side with its rows and columns. With 0 rows, that lies in memory as the present one does.
/// Without `hasSteps`, the columns of the left side must be neighbors,
/// which saves a few instructions in the innermost loop.
mlir::func::FuncOp defineMultiply(mlir::SymbolTable &symbols, const Arithmetic &arithmetic,
                                  mlir::TypeRange inputs, bool hasSteps);

/// Takes the source, the target, and the rows and columns of the source.
mlir::func::FuncOp defineTranspose(mlir::SymbolTable &symbols, mlir::VectorType type,
                                   mlir::TypeRange inputs);

} // namespace rf
