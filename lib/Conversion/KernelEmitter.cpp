//===- KernelEmitter.cpp - Turns a scheduled kernel into loops ------------===//
#include "Emitters.h"
#include "GenericBuilder.h"
#include "Scalars.h"
#include "Schedule.h"
#include "rf/IR/DTypes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace rf {
namespace {

constexpr int64_t kMaxChunks = 64, kMaxChunksOnGPU = 256;
/// Larger or dynamic local values go to the thread's scratch memory.
constexpr int64_t kMaxStackElements = 256;

class KernelEmitter {
public:
  KernelEmitter(CodeBuilder &b, Storage &storage, ArrayRef<Value> padded, const Schedule &schedule)
      : b(b), storage(storage), schedule(schedule), padded(padded) {}

  void emit() {
    chooseTileSizes();
    SmallVector<Value> counts;
    for (DimAttr dim : schedule.grid)
      counts.push_back(b.ceilDiv(storage.extent(b, dim), tileSizes.at(dim)));
    SmallVector<Local> locals;
    for (const Sweep &sweep : schedule.sweeps)
      for (const Stage *stage : sweep.stages)
        if (!storage.tensors.contains(stage->result()) && needsMemory(*stage, sweep))
          locals.push_back(planLocal(*stage, sweep));
    Value work = b.index(0);
    for (const Sweep &sweep : schedule.sweeps)
      work = b.add(work, countWork(sweep, storage.wholeBox(b, sweep.loops)));

    b.parallel(counts, work, [&](ValueRange task) {
      Box box = taskBox(task);
      SmallVector<Value> allocations;
      for (const Local &local : locals)
        allocate(local, box, allocations);
      storage.splitAtLengths(
          b, box, schedule.cutIn(schedule.grid),
          [&](const Box &valid) {
            for (const Sweep &sweep : schedule.sweeps)
              emitSweep(sweep, valid);
          },
          [&](const Box &padding) { clear(padded, padding); });
      for (Value memory : allocations)
        memref::DeallocOp::create(b, memory);
    });
    for (const Local &local : locals)
      storage.tensors.erase(local.tensor);
  }

private:
  /// A value that stays within its task.
  struct Local {
    Value tensor;
    Dims dims;
    SmallVector<Value> widths;
    /// The elements of the tensor, and of its memory, which may also hold one copy per chunk.
    Value size, capacity;
  };

  bool needsMemory(const Stage &stage, const Sweep &sweep) const {
    auto readsLater = [&](const Stage &other) {
      return !llvm::is_contained(sweep.stages, &other) &&
             llvm::any_of(other.reads,
                          [&](const Read &read) { return read.tensor == stage.result(); });
    };
    return stage.accumulates() || stage.result().use_empty() ||
           llvm::any_of(schedule.stages, readsLater);
  }

  /// The most chunks that `size` positions of a sweep are cut into.
  Value mostChunks(const Sweep &sweep, Value size) {
    Value most = b.index(storage.isOnGPU ? kMaxChunksOnGPU : kMaxChunks);
    return b.max(b.min(b.div(size, b.index(sweep.chunkSize)), most), b.index(1));
  }

  Local planLocal(const Stage &stage, const Sweep &sweep) {
    Local local{stage.result(), {}, {}, {}, {}};
    for (DimAttr dim : intersect(unite(schedule.localOrder, sweep.loops), dimsOf(local.tensor)))
      if (int64_t tile = schedule.tiles.lookup(dim); tile != 1) {
        local.dims.push_back(dim);
        Value extent = storage.extent(b, dim);
        local.widths.push_back(tile > 1 ? b.min(tileSizes.at(dim), extent) : extent);
      }
    // Rows start at the boundaries of vectors.
    if (local.dims.size() > 1 &&
        getConstantIntValue(local.widths.back()).value_or(kLanes) >= kLanes)
      local.widths.back() = b.roundUp(local.widths.back(), kLanes);
    local.size = b.count(local.widths);
    local.capacity = local.size;
    if (sweep.chunked && stage.accumulates())
      local.capacity = b.count({local.size, mostChunks(sweep, storage.extent(b, sweep.chunked))});
    chunkStrides[local.tensor] = local.size;
    return local;
  }

  void allocate(const Local &local, const Box &box, SmallVectorImpl<Value> &allocations) {
    Type element = elementTypeOf(local.tensor);
    auto type = MemRefType::get({ShapedType::kDynamic}, storageType(element));
    Value memory;
    if (std::optional<int64_t> size = getConstantIntValue(local.capacity);
        size && *size <= kMaxStackElements) {
      memory = memref::AllocaOp::create(b, MemRefType::get({*size}, type.getElementType()),
                                        b.getI64IntegerAttr(kLanes * 4));
    } else {
      memory = memref::AllocOp::create(b, type, local.capacity);
      allocations.push_back(memory);
    }
    Buffer buffer = Buffer::dense(b, memory, element, local.dims, local.widths);
    buffer.offset = b.sub(buffer.offset, buffer.address(b, cornerOf(box)));
    storage.tensors[local.tensor] = buffer;
  }

  Box taskBox(ValueRange task) {
    Dims all;
    for (const Sweep &sweep : schedule.sweeps)
      all = unite(all, sweep.loops);
    Box box = storage.wholeBox(b, all);
    for (auto [dim, index] : llvm::zip_equal(schedule.grid, task)) {
      int64_t tile = schedule.tiles.at(dim);
      Value size = tileSizes.at(dim), extent = storage.extent(b, dim), begin = b.index(0);
      std::optional<int64_t> known = getConstantIntValue(size);
      if (!known || known != dim.getSize())
        begin = b.mul(index, size);
      if (!known || dim.getSize().value_or(1) % *known != 0)
        size = b.min(size, b.sub(extent, begin));
      box[dim] = {begin, tile == 1 ? Value() : size};
    }
    return box;
  }

  /// The positions that a task covers along `dim`, of those in `box`.
  Value typicalSize(DimAttr dim, const Box &box) {
    Value size = storage.isMembers(dim) ? storage.dims.at(dim).average : box.at(dim).size;
    Value tile = tileSizes.lookup(dim);
    return !size ? b.index(1) : tile ? b.min(size, tile) : size;
  }

  void chooseTileSizes() {
    Box box = storage.wholeBox(b, schedule.localOrder);
    Dims inner = subtract(schedule.localOrder, schedule.elastic);
    for (DimAttr dim : subtract(schedule.grid, schedule.elastic))
      tileSizes[dim] = b.index(schedule.tiles.at(dim));
    for (DimAttr dim : schedule.elastic) {
      Value one = b.index(1), tile = b.index(kTaskSize);
      for (DimAttr other : inner)
        tile = b.div(tile, b.max(typicalSize(other, box), one));
      tileSizes[dim] = b.min(b.max(tile, one), b.index(schedule.tiles.at(dim)));
      inner.push_back(dim);
    }
  }

  /// The element operations of a sweep over `box`, or over one tile of it.
  Value countWork(const Sweep &sweep, const Box &box) {
    int64_t cost = 0;
    for (const Stage *stage : sweep.stages)
      cost += stage->cost;
    Value work = b.index(1 + (cost / 4));
    for (DimAttr dim : sweep.loops)
      work = b.mul(work, typicalSize(dim, box));
    for (DimAttr dim : schedule.serialMembers)
      work = b.mul(work, b.max(storage.dims.at(dim).average, b.index(1)));
    // Those loops fill one lane of a CPU's vectors.
    if (!storage.isOnGPU && sweep.stages.front()->isSerial)
      work = b.mul(work, b.index(kLanes / 2));
    return work;
  }

  void clear(ArrayRef<Value> tensors, const Box &box) {
    for (Value tensor : tensors) {
      Value zero = arith::ConstantOp::create(b, b.getZeroAttr(storageType(elementTypeOf(tensor))));
      storage.tensors.at(tensor).fill(b, box, zero);
    }
  }

  /// The accumulators of a reduction for one chunk; those of the first are its result.
  Buffer accumulators(ReduceOp reduce, Value chunk) {
    Buffer buffer = storage.tensors.at(reduce);
    buffer.offset = b.add(buffer.offset, b.mul(chunk, chunkStrides.at(reduce)));
    return buffer;
  }

  static SmallVector<ReduceOp> reductionsOf(const Sweep &sweep) {
    SmallVector<ReduceOp> reductions;
    for (const Stage *stage : sweep.stages)
      if (stage->accumulates())
        reductions.push_back(cast<ReduceOp>(stage->op));
    return reductions;
  }

  void startReductions(const Sweep &sweep, const Box &box, Value chunk) {
    for (ReduceOp reduce : reductionsOf(sweep))
      accumulators(reduce, chunk)
          .fill(b, box,
                emitConstant(b, getNeutralElement(reduce.getMode(), elementTypeOf(reduce))));
  }

  void emitSweep(const Sweep &sweep, const Box &box) {
    b.setLoc(sweep.stages.back()->op->getLoc());
    startReductions(sweep, box, b.index(0));
    SmallVector<Value> outputs;
    for (const Stage *stage : sweep.stages)
      if (llvm::is_contained(padded, stage->result()))
        outputs.push_back(stage->result());
    storage.splitAtLengths(
        b, box, subtract(schedule.cutIn(sweep.loops), schedule.cutIn(schedule.grid)),
        [&](const Box &valid) {
          auto whole = [&] { emitLoops(sweep, valid, b.index(0)); };
          if (!sweep.chunked)
            return whole();
          b.branch(b.isBelow(valid.at(sweep.chunked).size, b.index(2 * sweep.chunkSize)), whole,
                   [&] { emitChunks(sweep, valid); });
        },
        [&](const Box &padding) { clear(outputs, padding); });
  }

  static Dims spansOf(DimsRef dims, const Box &box) {
    return llvm::filter_to_vector<6>(dims, [&](DimAttr dim) { return !box.at(dim).isPoint(); });
  }

  /// How far the next task's part of a tensor usually is from this one's; null if there is none.
  Value taskStride(const Buffer &buffer) {
    Value distance;
    for (DimAttr dim : schedule.grid)
      if (dim.getSize() != schedule.tiles.at(dim) && buffer.strideAlong(dim)) {
        Value tile = tileSizes.at(dim);
        Value next = b.mul(tile, buffer.strideAlong(dim));
        distance =
            distance ? b.select(b.isBelow(tile, storage.extent(b, dim)), next, distance) : next;
      }
    return distance;
  }

  void emitLoops(const Sweep &sweep, const Box &box, Value chunk) {
    GenericBuilder generic(b, storage, box, spansOf(sweep.loops, box));
    for (Value tensor : sweep.prefetched)
      if (const Buffer &buffer = storage.tensors.at(tensor); Value distance = taskStride(buffer))
        generic.prefetch(buffer, distance);
    generic.skipPadding(schedule.maskedIn(sweep.loops));
    for (const Stage *stage : sweep.stages) {
      auto reduce = dyn_cast<ReduceOp>(stage->op);
      Value value =
          stage->isSerial ? generic.reduceSerially(reduce) : generic.evaluate(stage->source());
      if (stage->accumulates())
        generic.accumulate(accumulators(reduce, chunk), reduce.getMode(), value);
      else
        generic.write(stage->result(), value);
    }
    generic.finish();
  }

  /// The chunks depend on the length alone and are combined in their order, so the result has the
  /// same bits whichever threads run them.
  void emitChunks(const Sweep &sweep, Box box) {
    DimAttr dim = sweep.chunked;
    Span whole = box.at(dim);
    Value one = b.index(1);
    Value size = b.roundUp(b.ceilDiv(whole.size, mostChunks(sweep, whole.size)),
                           dim == sweep.loops.back() ? 4 * kLanes : 1);
    Value count = b.ceilDiv(whole.size, b.max(size, one));

    box[dim].size = size;
    b.parallel(count, countWork(sweep, box), [&](ValueRange chunk) {
      Value skipped = b.mul(chunk[0], size);
      box[dim] = {b.add(whole.begin, skipped), b.min(size, b.sub(whole.size, skipped))};
      b.branch(b.isBelow(b.index(0), chunk[0]), [&] { startReductions(sweep, box, chunk[0]); });
      emitLoops(sweep, box, chunk[0]);
    });

    box[dim] = whole;
    auto chunks = DimAttr::get(b.getContext(), "chunk", std::nullopt, {}, DimKind::Unspecified,
                               /*autoGenerated=*/true, std::numeric_limits<unsigned>::max());
    box[chunks] = {one, b.sub(count, one)};
    for (ReduceOp reduce : reductionsOf(sweep)) {
      Buffer total = storage.tensors.at(reduce), partials = total;
      partials.dims.insert(partials.dims.begin(), chunks);
      partials.strides.insert(partials.strides.begin(), chunkStrides.at(reduce));
      GenericBuilder generic(b, storage, box, spansOf(partials.dims, box));
      generic.accumulate(total, reduce.getMode(), generic.read(partials));
      generic.finish();
    }
  }

  CodeBuilder &b;
  Storage &storage;
  const Schedule &schedule;
  /// The stored values whose padding must be zero.
  ArrayRef<Value> padded;
  DenseMap<DimAttr, Value> tileSizes;
  DenseMap<Value, Value> chunkStrides;
};
/// The tasks of a product never come to the padding, so a loop of its own clears that.
void clearPadding(CodeBuilder &b, const Storage &storage, Value tensor) {
  Dims ragged = raggedIn(dimsOf(tensor));
  if (ragged.empty())
    return;
  Dims grid(parentsFirst(ragged).front().getPer());
  Value work = b.count(storage.extents(b, subtract(dimsOf(tensor), grid)));
  b.parallel(storage.extents(b, grid), work, [&](ValueRange task) {
    Box box = storage.wholeBox(b, dimsOf(tensor));
    for (auto [dim, position] : llvm::zip_equal(grid, task))
      box[dim] = {position, {}};
    Value zero = arith::ConstantOp::create(b, b.getZeroAttr(storageType(elementTypeOf(tensor))));
    storage.splitAtLengths(
        b, box, ragged, [](const Box &) {},
        [&](const Box &padding) { storage.tensors.at(tensor).fill(b, padding, zero); });
  });
}

} // namespace

void emitKernel(CodeBuilder &b, Storage &storage, KernelOp kernel, ArrayRef<Value> outputs) {
  SmallVector<Value> padded;
  for (auto [result, kept] :
       llvm::zip_equal(kernel.getResults(), kernel.getBody()->getTerminator()->getOperands())) {
    storage.tensors[kept] = Buffer(storage.tensors.at(result));
    if (llvm::is_contained(outputs, result))
      padded.push_back(kept);
  }
  if (llvm::any_of(llvm::make_pointer_range(*kernel.getBody()), isProduct)) {
    for (Value tensor : padded)
      clearPadding(b, storage, tensor);
    if (emitGemms(b, storage, kernel))
      return;
    auto attentions = kernel.getOps<AttentionOp>();
    return attentions.empty() ? emitMatmuls(b, storage, kernel)
                              : emitAttention(b, storage, kernel, *attentions.begin());
  }

  auto emit = [&](const Schedule &schedule) { KernelEmitter(b, storage, padded, schedule).emit(); };
  // Where the best schedule rests on a guess about sizes, a second one runs if that is wrong.
  constexpr int64_t kFewestLanes = 4, kLargestSerialBucket = 16, kLargestSerialBucketOnGPU = 64;
  Schedule best(kernel, storage, {});
  Value isWrong = arith::ConstantIntOp::create(b, 0, 1);
  if (best.batchInLanes)
    isWrong = b.isBelow(storage.extent(b, best.batchInLanes), b.index(kFewestLanes));
  for (DimAttr members : best.serialMembers)
    isWrong = b.createOrFold<arith::OrIOp>(
        isWrong,
        b.isBelow(b.index(storage.isOnGPU ? kLargestSerialBucketOnGPU : kLargestSerialBucket),
                  storage.dims.at(members).average));
  Schedule::Guesses others{.batchFillsVectors = !best.batchInLanes,
                           .bucketsAreSmall = best.serialMembers.empty()};
  b.branch(isWrong, [&] { emit(Schedule(kernel, storage, others)); }, [&] { emit(best); });
}

} // namespace rf
