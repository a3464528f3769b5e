//===- GemmEmitter.cpp - Matmuls as calls of cuBLASLt ---------------------===//
//
// An operand that is no matrix in memory is first evaluated into staging memory, and a result that
// the call cannot finish goes there for a kernel with the epilogue. The rows take turns in that
// memory, in chunks that run through the ends of sequences.
//
//===----------------------------------------------------------------------===//
#include "Emitters.h"
#include "GemmPlan.h"
#include "GenericBuilder.h"
#include "Schedule.h"
#include "Tiles.h"
#include "rf/Analysis/Views.h"
#include "rf/Runtime/ABI.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace rf {
namespace {

constexpr int64_t kAlignment = 256;

class GemmEmitter {
public:
  GemmEmitter(CodeBuilder &b, Storage &storage, const GemmPlan &plan)
      : b(b), storage(storage), plan(plan), element(elementTypeOf(plan.calls.front().value)),
        rows(plan.rows), elementBytes(element.isF32() ? 4 : 8) {
    bool hasSequences = plan.ragged || (rows.size() > 1 &&
                                        (!rows[1].isStatic() || staticVolume(rows[1]) > kTaskSize));
    frameDims = rows.take_front(hasSequences ? 2 : 1);
    minors = rows.drop_front(frameDims.size());
  }

  void emit() {
    Value frames = plan.ragged ? storage.dims.at(plan.ragged).total : count(frameDims);
    Value zero = b.index(0), results = b.count({frames, count(perFrame(plan.columns))});
    b.branch(b.isBelow(zero, results), [&] {
      Value step = reserveStaging(frames);
      for (auto [rhs, staged] : stagedRhs)
        evaluateInto(whole(staged, rhsDims()), rhs, rhsDims());
      if (!step)
        return emitChunk(zero, frames);
      b.loop(zero, b.ceilDiv(frames, step), [&](Value index) {
        Value at = b.mul(index, step);
        emitChunk(at, b.min(b.add(at, step), frames));
      });
    });
    for (const GemmPlan::Call &call : plan.calls)
      storage.tensors.erase(call.value);
  }

private:
  Value count(DimsRef dims) { return Count::of(dims).emit(b, storage); }
  /// The order of the dims in staging memory, after those of the frames.
  Dims perFrame(DimsRef across) const { return unite(unite(minors, plan.batch), across); }
  Dims withFrames(DimsRef across) const { return unite(frameDims, perFrame(across)); }
  Dims rhsDims() const { return unite(unite(plan.depth, plan.batch), plan.columns); }

  /// Gives the frames of a chunk, or null if nothing is staged frame by frame.
  Value reserveStaging(Value frames) {
    stagedResults.resize(plan.calls.size());
    SmallVector<std::pair<Value *, Value>> parts;
    if (llvm::any_of(plan.calls, [](const GemmPlan::Call &call) { return !call.lhs; }))
      parts.emplace_back(&stagedLhs, count(perFrame(plan.depth)));
    for (auto [call, staged] : llvm::zip_equal(plan.calls, stagedResults))
      if (!call.result)
        parts.emplace_back(&staged, count(perFrame(plan.columns)));
    Value step, one = b.index(1), size = b.index(elementBytes);
    if (!parts.empty()) {
      Value frameSize = b.index(0);
      for (auto [part, elements] : parts)
        frameSize = b.add(frameSize, elements);
      Value limit = b.div(b.callRuntime("rf_staging_limit", b.getIndexType(), {}).front(), size);
      step = b.ceilDiv(frames, b.ceilDiv(frames, b.max(b.div(limit, b.max(frameSize, one)), one)));
      for (auto &[part, elements] : parts)
        elements = b.mul(elements, step);
    }
    for (const GemmPlan::Call &call : plan.calls)
      if (!call.rhs)
        stagedRhs[MatmulOp(call.op).getRhs()] = {};
    for (auto &[rhs, staged] : stagedRhs)
      parts.emplace_back(&staged, count(rhsDims()));
    if (parts.empty())
      return step;

    SmallVector<Value> offsets{b.index(0)};
    for (auto [part, elements] : parts)
      offsets.push_back(b.roundUp(b.add(offsets.back(), b.mul(elements, size)), kAlignment));
    auto flat = [](Type type) { return MemRefType::get({ShapedType::kDynamic}, type); };
    Value bytes = b.callRuntime("rf_staging", flat(b.getI8Type()), offsets.back()).front();
    for (auto [part, offset] : llvm::zip(parts, offsets))
      *part.first = memref::ViewOp::create(b, flat(element), bytes, offset, part.second);
    return step;
  }

  Buffer whole(Value memory, DimsRef dims) {
    return Buffer::dense(b, memory, element, dims, storage.extents(b, dims));
  }

  /// Staging memory as a tensor, of which it holds the present chunk.
  Buffer chunk(Value memory, DimsRef across) {
    Buffer buffer = whole(memory, DimsRef(withFrames(across)).drop_front(plan.ragged ? 1 : 0));
    buffer.offset = b.sub(buffer.offset, b.mul(first, buffer.strideAlong(frameDims.back())));
    if (plan.ragged)
      buffer.rowStarts = std::make_shared<Buffer>(storage.dims.at(plan.ragged).starts);
    return buffer;
  }

  /// The positions along the last of the frames' dims that a sequence has within the chunk.
  std::pair<Value, Value> rangeInChunk(const Box &box) {
    DimAttr time = frameDims.back();
    Value zero = b.index(0), start = zero, length = storage.bound(b, time, rows, cornerOf(box));
    if (plan.ragged) {
      const Buffer &starts = storage.dims.at(time).starts;
      start = toIndex(b, starts.load(b, cornerOf(box)), starts.element);
    } else if (frameDims.size() > 1) {
      start = b.mul(box.at(frameDims.front()).begin, length);
    }
    return {b.max(b.sub(first, start), zero), b.max(b.min(b.sub(end, start), length), zero)};
  }

  /// Launches a kernel over `dims`. If they start with the frames, it covers only the chunk.
  void launch(DimsRef dims, function_ref<void(GenericBuilder &)> emitElement) {
    DimAttr time = dims.front() == frameDims.front() ? frameDims.back() : DimAttr();
    size_t points = dims.size() - 1;
    while (points > 0 && dims[points] != time && dims[points].isStatic() &&
           staticVolume(dims.drop_front(points)) <= kTaskSize)
      --points;
    DimsRef grid = dims.take_front(points + 1);
    int64_t inner = staticVolume(dims.drop_front(grid.size()));
    Value tile = b.index(kTaskSize / inner);
    auto counts = llvm::map_to_vector(grid, [&](DimAttr dim) {
      Value extent = storage.extent(b, dim);
      return dim == time ? b.min(extent, b.sub(end, first)) : extent;
    });
    Value work = b.mul(b.min(counts.back(), tile), b.index(inner));
    counts.back() = b.ceilDiv(counts.back(), tile);
    b.parallel(counts, work, [&](ValueRange task) {
      Box box = storage.wholeBox(b, dims);
      Value isValid = arith::ConstantIntOp::create(b, 1, 1);
      for (auto [dim, index] : llvm::zip_equal(grid, task)) {
        auto [low, high] = dim == time ? rangeInChunk(box) : std::pair(b.index(0), box[dim].size);
        Value begin = b.add(low, dim == grid.back() ? b.mul(index, tile) : index);
        box[dim] = {begin, dim == grid.back() ? b.min(tile, b.sub(high, begin)) : Value()};
        isValid = dim == time ? b.isBelow(begin, high) : isValid;
      }
      b.branch(isValid, [&] {
        GenericBuilder generic(b, storage, box, Tiles::loopsOf(dims, box));
        emitElement(generic);
        generic.finish();
      });
    });
  }

  void evaluateInto(const Buffer &target, Value tensor, DimsRef dims) {
    launch(dims, [&](GenericBuilder &generic) { generic.store(target, generic.evaluate(tensor)); });
  }

  /// A memref over the batch, `down` and `across`: of `stored` if that is set, else of `staged`.
  Value view(const std::optional<StoredMatrices> &stored, Value staged, DimsRef down,
             DimsRef across) {
    StoredMatrices matrices = stored.value_or(StoredMatrices{
        staged, 0, {Count::of(across), Count::of(unite(plan.batch, across)), Count::of({})}});
    auto strides = llvm::map_to_vector(
        matrices.strides, [&](const Count &stride) { return stride.emit(b, storage); });
    Value offset = b.index(matrices.offset), height = count(down);
    if (down == rows) {
      height = b.mul(b.sub(end, first), count(minors));
      if (stored)
        offset = b.add(offset, b.mul(b.mul(first, count(minors)), strides[1]));
    }
    SmallVector<int64_t> unknown(3, ShapedType::kDynamic);
    auto type = MemRefType::get(
        unknown, element, StridedLayoutAttr::get(b.getContext(), ShapedType::kDynamic, unknown));
    return memref::ReinterpretCastOp::create(b, type, matrices.memory, offset,
                                             {count(plan.batch), height, count(across)}, strides);
  }

  void emitCall(const GemmPlan::Call &call, Value rhs, Value sums) {
    Value result = view(call.result, sums, rows, plan.columns);
    auto term = [&](const std::optional<StoredMatrices> &stored) {
      return stored ? view(stored, {}, rows, plan.columns) : result;
    };
    int64_t epilogue = (call.residual ? runtime::kAddsResidual : 0) |
                       (call.bias ? runtime::kAddsBias : 0) |
                       (call.appliesRelu ? runtime::kAppliesRelu : 0);
    b.callRuntime(element.isF32() ? "rf_gemm_f32" : "rf_gemm_f64", {},
                  {view(call.lhs, stagedLhs, rows, plan.depth),
                   view(call.rhs, rhs, plan.depth, plan.columns), term(call.residual),
                   term(call.bias), result, b.index(epilogue)});
  }

  void emitChunk(Value from, Value to) {
    first = from;
    end = to;
    Value lastStaged;
    for (auto [call, sums] : llvm::zip_equal(plan.calls, stagedResults)) {
      Value lhs = MatmulOp(call.op).getLhs(), rhs = stagedRhs.lookup(MatmulOp(call.op).getRhs());
      if (!call.lhs && std::exchange(lastStaged, lhs) != lhs)
        evaluateInto(chunk(stagedLhs, plan.depth), lhs, withFrames(plan.depth));
      Buffer target = call.result ? storage.tensors.at(KeepOp(call.keep).getResult())
                                  : chunk(sums, plan.columns);
      auto clear = [&](GenericBuilder &generic) {
        generic.store(target, arith::ConstantOp::create(generic.builder(), b.getZeroAttr(element)));
      };
      b.branch(
          b.isBelow(b.index(0), count(plan.depth)), [&] { emitCall(call, rhs, sums); },
          [&] { launch(withFrames(plan.columns), clear); });
      storage.tensors[call.value] = target;
    }
    if (!plan.epilogue.empty())
      launch(withFrames(plan.columns), [&](GenericBuilder &generic) {
        for (KeepOp keep : plan.epilogue)
          generic.write(keep, generic.evaluate(keep.getSource()));
      });
  }

  CodeBuilder &b;
  Storage &storage;
  const GemmPlan &plan;
  Type element;
  /// Chunks are cut along the first one or two dims of the rows, whose positions are the frames.
  DimsRef rows, frameDims, minors;
  int64_t elementBytes;
  /// The left sides take turns in one memory.
  Value stagedLhs;
  llvm::SmallMapVector<Value, Value, 2> stagedRhs;
  SmallVector<Value> stagedResults;
  /// The frames of the present chunk.
  Value first, end;
};

} // namespace

bool emitGemms(CodeBuilder &b, Storage &storage, KernelOp kernel) {
  std::optional<GemmShape> shape = storage.isOnGPU ? GemmShape::of(kernel) : std::nullopt;
  if (shape)
    GemmEmitter(b, storage, GemmPlan(*shape, kernel, storage)).emit();
  return shape.has_value();
}

} // namespace rf
