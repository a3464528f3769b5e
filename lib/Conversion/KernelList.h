//===- KernelList.h - The kernels of a program, as its signature lists them ===//
#pragma once

#include "rf/IR/Signature.h"
#include "rf/Kernels/Summary.h"

namespace rf {

/// Builds the JSON of runtime::Signature::kernels.
class KernelList {
public:
  KernelList(func::FuncOp program, const ProgramSignature &signature);

  /// Gives the kernel's number.
  size_t add(Operation *kernel);

  llvm::json::Array entries;

private:
  llvm::json::Array describe(ArrayRef<WorkTerm> terms) const;
  llvm::json::Array describe(int64_t factor, Dims space) const;

  const ProgramSignature &signature;
  /// The runtime does not know the members of buckets, but there is one for each of these.
  DenseMap<DimAttr, Dims> sourcesOfMembers;
};

} // namespace rf
