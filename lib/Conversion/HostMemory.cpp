#include "HostMemory.h"

#include "rf/Analysis/Views.h"
#include "rf/IR/Blocks.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace rf {

HostMemory::HostMemory(CodeBuilder &b, Storage &storage, func::FuncOp program,
                       const ProgramSignature &signature)
    : b(b), storage(storage), signature(signature) {
  for (Value dim : dimValuesOf(program))
    if (dim.getParentBlock() != &program.front() && !tagOf(dim).isStatic())
      changingDims.push_back(tagOf(dim));
}

void HostMemory::fetchStarts(DimAttr dim) {
  Storage::DynamicDim &known = storage.dims[dim];
  if (known.total)
    return;
  Value index = numberOf(dim);
  known.total = callForIndex("rf_dim_total", index);
  known.starts = viewAs(callForBytes("rf_dim_starts", index), b.getI64Type(), dim.getPer(),
                        storage.extents(b, dim.getPer()));
}

Buffer HostMemory::allocate(Value tensor, int64_t slot) {
  DimsRef dims = dimsOf(tensor);
  SmallVector<Value> widths = storage.extents(b, dims);
  // What grows from one iteration to the next should seldom need new memory.
  auto reserve = [&](DimsRef axes, ValueRange sizes) {
    Value bytes = countBytes(elementTypeOf(tensor), sizes);
    if (!intersect(dims, changingDims).empty())
      bytes = b.shiftUp(b.index(1), b.log2Ceil(bytes));
    return viewAs(callForBytes("rf_workspace", {b.index(slot), bytes}), elementTypeOf(tensor), axes,
                  sizes);
  };
  if (dims.size() < 2 || dims[1].getPer() != dims.take_front() || dims[0].isRagged() ||
      storage.isMembers(dims[1]) ||
      llvm::any_of(tensor.getUsers(), llvm::IsaPred<BindDimOp, WhileOp, YieldOp>))
    return reserve(dims, widths);
  fetchStarts(dims[1]);
  const Storage::DynamicDim &time = storage.dims.at(dims[1]);
  widths[1] = time.total;
  bool isMerged = llvm::any_of(tensor.getUsers(), [](Operation *user) {
    return isa<GatherOp>(user) && matchFlatMerge(cast<GatherOp>(user));
  });
  if (dims.size() == 3 && dims[2].isStatic() && !storage.isOnGPU && !isMerged)
    widths[2] = b.index(spreadRows(staticVolume(dims[2])));
  Buffer buffer = reserve(dims.drop_front(), ArrayRef(widths).drop_front());
  buffer.rowStarts = std::make_shared<Buffer>(time.starts);
  return buffer;
}

Value HostMemory::callForIndex(StringRef name, ValueRange arguments) {
  return b.callRuntime(name, b.getIndexType(), arguments).front();
}

Value HostMemory::callForBytes(StringRef name, ValueRange arguments) {
  auto type = MemRefType::get({ShapedType::kDynamic}, b.getI8Type());
  return b.callRuntime(name, type, arguments).front();
}

Value HostMemory::addressOf(Value memory) {
  return memref::ExtractAlignedPointerAsIndexOp::create(b, memory);
}

static Value elementSize(CodeBuilder &b, Type element) {
  return b.index(storageType(element).getIntOrFloatBitWidth() / 8);
}

Buffer HostMemory::viewAs(Value bytes, Type element, DimsRef dims, ValueRange widths,
                          Value skipped) {
  skipped = skipped ? skipped : b.index(0);
  auto type = MemRefType::get({ShapedType::kDynamic}, storageType(element));
  Value size = b.div(b.sub(memref::DimOp::create(b, bytes, 0), skipped), elementSize(b, element));
  Value memory = memref::ViewOp::create(b, type, bytes, skipped, size);
  return Buffer::dense(b, memory, element, dims, widths);
}

void HostMemory::transfer(StringRef function, Buffer &buffer) {
  Value size = b.createOrFold<memref::DimOp>(buffer.memory, 0);
  Value bytes = callForBytes(
      function, {addressOf(buffer.memory), b.mul(size, elementSize(b, buffer.element))});
  buffer.memory = viewAs(bytes, buffer.element, {}, {}).memory;
}

Buffer HostMemory::workspace(int64_t slot, Type element, DimsRef dims, ValueRange widths) {
  Value bytes = countBytes(element, widths);
  return viewAs(callForBytes("rf_workspace", {b.index(slot), bytes}), element, dims, widths);
}

void HostMemory::fetchDim(DimAttr dim) {
  if (dim.isStatic() || storage.dims.contains(dim))
    return;
  llvm::for_each(dim.getPer(), [&](DimAttr parent) { fetchDim(parent); });
  Storage::DynamicDim known;
  Value index = numberOf(dim);
  known.extent = callForIndex("rf_dim_extent", index);
  if (dim.isRagged())
    known.lengths = viewAs(callForBytes("rf_dim_lengths", index), b.getI32Type(), dim.getPer(),
                           storage.extents(b, dim.getPer()));
  storage.dims[dim] = known;
}

void HostMemory::fetchInput(size_t index, Value input) {
  SmallVector<Value> widths = storage.extents(b, dimsOf(input));
  for (auto [axis, dim] : llvm::enumerate(dimsOf(input)))
    if (dim.isRagged())
      widths[axis] = callForIndex("rf_input_width", {number(index), number(axis)});
  storage.tensors[input] =
      viewAs(callForBytes("rf_input", number(index)), elementTypeOf(input), dimsOf(input), widths);
}

Value HostMemory::countBytes(Type element, ValueRange widths) {
  return b.mul(b.count(widths), elementSize(b, element));
}

Buffer HostMemory::open(Value tensor, int64_t slot) {
  return workspace(slot, elementTypeOf(tensor), dimsOf(tensor), storage.extents(b, dimsOf(tensor)));
}

} // namespace rf
