//===- HostMemory.h - What the host function asks of the runtime ----------===//
#pragma once

#include "Storage.h"
#include "rf/IR/Signature.h"

namespace rf {

/// Emits the calls of rf/Runtime/ABI.h that give lengths and memory, and notes them in `storage`.
class HostMemory {
public:
  HostMemory(CodeBuilder &b, Storage &storage, func::FuncOp program,
             const ProgramSignature &signature);

  Value number(size_t value) { return b.index(static_cast<int64_t>(value)); }
  Value numberOf(DimAttr dim) { return number(signature.indexOf(dim)); }
  Value callForIndex(StringRef name, ValueRange arguments);
  Value callForBytes(StringRef name, ValueRange arguments);
  Value addressOf(Value memory);
  Value countBytes(Type element, ValueRange widths);
  /// The tensor starts after `skipped` of the bytes, if that is set.
  Buffer viewAs(Value bytes, Type element, DimsRef dims, ValueRange widths, Value skipped = {});

  void fetchDim(DimAttr dim);
  void fetchStarts(DimAttr dim);
  void fetchInput(size_t index, Value input);
  /// Moves a buffer to the GPU or from it, with `rf_upload` or `rf_download`.
  void transfer(StringRef function, Buffer &buffer);

  Buffer workspace(int64_t slot, Type element, DimsRef dims, ValueRange widths);
  /// Memory for an intermediate tensor. Sequences that are outermost follow each other without
  /// padding, unless the host reads them.
  Buffer allocate(Value tensor, int64_t slot);
  /// The tensor that a slot holds up to its extents.
  Buffer open(Value tensor, int64_t slot);

private:
  CodeBuilder &b;
  Storage &storage;
  const ProgramSignature &signature;
  /// Those that are bound in loops.
  Dims changingDims;
};

} // namespace rf
