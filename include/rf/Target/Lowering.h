//===- Lowering.h - The steps that all targets share ----------------------===//
#pragma once

#include "rf/Conversion/CodeBuilder.h"

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace rf {

/// The `scf.forall` ops within `root` that are in no other. Fails unless all count up from 0 by 1.
FailureOr<SmallVector<scf::ForallOp>> findOutermostLoops(Operation *root);

/// Erases the call that says how many element operations a task of `loop` takes, and gives that
/// number. Without such a call, each task is taken to be large.
Value takeWorkHint(CodeBuilder &b, scf::ForallOp loop);
/// Erases the hints that are left, with their declaration.
void eraseWorkHints(ModuleOp module);

/// Gives a memref of `size` elements that starts `offset` bytes into the scratch memory.
using ScratchView = function_ref<Value(MemRefType type, Value offset, Value size)>;
/// Moves the flat allocations of a task, whose sizes must be known before `loop`, into scratch
/// memory, and gives its bytes. `b` builds before the loop, and `view` at each allocation.
Value placeInScratch(CodeBuilder &b, scf::ForallOp loop, bool includesStack, ScratchView view);

/// The name of the C function for a math op that no instruction computes, else nothing.
std::string libraryName(Operation *op);

/// Converts all within `root` to the LLVM dialect, with `patterns` for what is special to a target.
LogicalResult convertToLLVM(Operation *root, const LLVMTypeConverter &converter,
                            RewritePatternSet patterns);

/// Whether `op` has kDotAttr, and the loops and types which that stands for.
bool isProductOfWords(Operation *op);

} // namespace rf
