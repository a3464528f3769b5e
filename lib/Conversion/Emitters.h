//===- Emitters.h - The code of kernels and of the ops between them -------===//
#pragma once

#include "Storage.h"

namespace rf {

/// `storage` has the kernel's operands and results. Those in `outputs` get zero padding.
void emitKernel(CodeBuilder &b, Storage &storage, KernelOp kernel, ArrayRef<Value> outputs);

/// These two serve emitKernel, and leave the padding alone.
void emitMatmuls(CodeBuilder &b, Storage &storage, KernelOp kernel);
void emitAttention(CodeBuilder &b, Storage &storage, KernelOp kernel, AttentionOp op);
/// The same through cuBLASLt. False if that cannot do this kernel.
bool emitGemms(CodeBuilder &b, Storage &storage, KernelOp kernel);

/// `storage` has the op's operands, and the tables that it fills: those of its members, and its
/// positions.
void emitBucketize(CodeBuilder &b, const Storage &storage, BucketizeOp op);

/// The same for a GPU.
void emitBucketSort(CodeBuilder &b, const Storage &storage, BucketizeOp op);

/// `storage` has the op's operands and its results.
void emitCumsum(CodeBuilder &b, const Storage &storage, CumsumOp op);
void emitSort(CodeBuilder &b, const Storage &storage, SortOp op);
void emitSearchSorted(CodeBuilder &b, const Storage &storage, SearchSortedOp op);

class HostMemory;

/// The workspace slot that holds a tensor.
int64_t slotOf(Value tensor);

/// `storage` has the loop's operands, and gets its results.
void emitLoop(CodeBuilder &b, Storage &storage, HostMemory &memory, WhileOp loop,
              function_ref<void()> emitBody);

/// The op that appends `tail`, if the kernel that makes it can store it right after the source.
AppendOp findDirectAppend(Value tail);
Buffer placeTail(CodeBuilder &b, Storage &storage, HostMemory &memory, AppendOp op);

/// The first lets the memory of the source grow, and the second copies the tail there.
void makeRoom(CodeBuilder &b, Storage &storage, HostMemory &memory, AppendOp op);
void emitAppend(CodeBuilder &b, const Storage &storage, AppendOp op);

/// The largest length of a ragged dim.
Value emitExtent(CodeBuilder &b, const Storage &storage, DimAttr dim);

} // namespace rf
