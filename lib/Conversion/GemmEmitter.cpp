//===- GemmEmitter.cpp - Matmuls as calls of cuBLASLt ---------------------===//
//
// An operand that is no matrix in memory is first evaluated into staging memory, and a result that
// the call cannot finish goes there for a kernel with the epilogue. The frames take turns in that
// memory, in chunks that run through the ends of sequences. They are the rows, or else the depth,
// and then each call adds to the sums of the one before.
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
        operand(elementTypeOf(MatmulOp(plan.calls.front().op).getLhs())),
        framed(plan.sumsFrames ? plan.depth : plan.rows) {
    bool hasSequences =
        plan.ragged ||
        (framed.size() > 1 && (!framed[1].isStatic() || staticVolume(framed[1]) > kTaskSize));
    frameDims = framed.take_front(hasSequences ? 2 : 1);
    minors = framed.drop_front(frameDims.size());
  }

  void emit() {
    Value frames = plan.ragged ? storage.dims.at(plan.ragged).total : count(frameDims);
    Value results =
        plan.sumsFrames ? count(wholeDims()) : b.count({frames, count(perFrame(plan.columns))});
    b.branch(b.isBelow(b.index(0), results),
             [&] { plan.sumsFrames ? sumFrames(frames) : mapFrames(frames); });
    for (const GemmPlan::Call &call : plan.calls)
      storage.tensors.erase(call.value);
  }

private:
  Value count(DimsRef dims) { return Count::of(dims).emit(b, storage); }
  /// The order of the dims in staging memory, after those of the frames.
  Dims perFrame(DimsRef across) const { return unite(unite(minors, plan.batch), across); }
  Dims withFrames(DimsRef across) const { return unite(frameDims, perFrame(across)); }
  /// Those of the one of the right side and the result that has no frames.
  Dims wholeDims() const {
    return unite(unite(plan.sumsFrames ? plan.rows : plan.depth, plan.batch), plan.columns);
  }

  /// Gives the frames of a chunk, or null if nothing is staged frame by frame.
  Value reserveStaging(Value frames) {
    stagedResults.resize(plan.calls.size());
    struct Part {
      Value *memory;
      Type type;
      Value elements;
    };
    SmallVector<Part> parts, wholeParts;
    auto add = [&](Value &staged, Type type, bool hasFrames) {
      (hasFrames ? parts : wholeParts)
          .push_back({&staged, type, count(hasFrames ? perFrame(plan.columns) : wholeDims())});
    };
    auto bytesOf = [&](const Part &part) {
      return b.mul(part.elements, b.index(part.type.getIntOrFloatBitWidth() / 8));
    };
    if (llvm::any_of(plan.calls, [](const GemmPlan::Call &call) { return !call.lhs; }))
      parts.push_back(
          {&stagedLhs, operand, count(perFrame(plan.sumsFrames ? plan.rows : plan.depth))});
    for (auto [call, staged] : llvm::zip_equal(plan.calls, stagedResults)) {
      if (!call.result)
        add(staged, element, !plan.sumsFrames);
      if (!call.rhs)
        stagedRhs[MatmulOp(call.op).getRhs()] = {};
    }
    for (auto &[rhs, staged] : stagedRhs)
      add(staged, operand, plan.sumsFrames);
    Value step, one = b.index(1);
    if (!parts.empty()) {
      Value frameBytes = b.index(0);
      for (const Part &part : parts)
        frameBytes = b.add(frameBytes, bytesOf(part));
      Value limit = b.callRuntime("rf_staging_limit", b.getIndexType(), {}).front();
      frames = b.max(frames, one);
      step = b.ceilDiv(frames, b.ceilDiv(frames, b.max(b.div(limit, b.max(frameBytes, one)), one)));
      for (Part &part : parts)
        part.elements = b.mul(part.elements, step);
    }
    parts.append(wholeParts);
    if (parts.empty())
      return step;

    SmallVector<Value> offsets{b.index(0)};
    for (const Part &part : parts)
      offsets.push_back(b.roundUp(b.add(offsets.back(), bytesOf(part)), kAlignment));
    auto flat = [](Type type) {
      return MemRefType::get({ShapedType::kDynamic}, storageType(type));
    };
    Value bytes = b.callRuntime("rf_staging", flat(b.getI8Type()), offsets.back()).front();
    for (auto [part, offset] : llvm::zip(parts, offsets))
      *part.memory = memref::ViewOp::create(b, flat(part.type), bytes, offset, part.elements);
    return step;
  }

  Buffer whole(Value memory, DimsRef dims) {
    Type type = getElementTypeOrSelf(memory) == element ? element : operand;
    return Buffer::dense(b, memory, type, dims, storage.extents(b, dims));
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
    Value zero = b.index(0), start = zero, length = storage.bound(b, time, framed, cornerOf(box));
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

  /// A memref over the batch, `down` and `across`: of `stored` if that is set, else of `staged`,
  /// which has its frames outermost.
  Value view(const std::optional<StoredMatrices> &stored, Value staged, DimsRef down,
             DimsRef across) {
    size_t outer = across == framed ? 2 : 1;
    DimsRef inner = outer == 2 ? down : across;
    StoredMatrices matrices{staged, 0, {Count::of(inner), Count::of({}), Count::of({})}};
    matrices.strides[outer] = Count::of(unite(plan.batch, inner));
    matrices = stored.value_or(matrices);
    auto strides = llvm::map_to_vector(
        matrices.strides, [&](const Count &stride) { return stride.emit(b, storage); });
    Value offset = b.index(matrices.offset);
    SmallVector<Value> sizes{count(plan.batch), count(down), count(across)};
    if (down == framed || across == framed) {
      sizes[outer] = b.mul(b.sub(end, first), count(minors));
      if (stored)
        offset = b.add(offset, b.mul(b.mul(first, count(minors)), strides[outer]));
    }
    SmallVector<int64_t> unknown(3, ShapedType::kDynamic);
    auto type =
        MemRefType::get(unknown, getElementTypeOrSelf(matrices.memory),
                        StridedLayoutAttr::get(b.getContext(), ShapedType::kDynamic, unknown));
    return memref::ReinterpretCastOp::create(b, type, matrices.memory, offset, sizes, strides);
  }

  void emitCall(const GemmPlan::Call &call, Value sums) {
    Value result = view(call.result, sums, plan.rows, plan.columns);
    auto term = [&](const std::optional<StoredMatrices> &stored) {
      return stored ? view(stored, {}, plan.rows, plan.columns) : result;
    };
    Value epilogue = b.index((call.residual ? runtime::kAddsResidual : 0) |
                             (call.bias ? runtime::kAddsBias : 0) |
                             (call.appliesRelu ? runtime::kAppliesRelu : 0));
    if (plan.sumsFrames)
      epilogue = b.select(b.isBelow(b.index(0), first), b.index(runtime::kAddsResidual), epilogue);
    Value rhs = stagedRhs.lookup(MatmulOp(call.op).getRhs());
    b.callRuntime(operand.isBF16()  ? "rf_gemm_bf16"
                  : operand.isF32() ? "rf_gemm_f32"
                                    : "rf_gemm_f64",
                  {},
                  {view(call.lhs, stagedLhs, plan.rows, plan.depth),
                   view(call.rhs, rhs, plan.depth, plan.columns), term(call.residual),
                   term(call.bias), result, epilogue});
  }

  /// Without a `step`, all frames are one chunk.
  void forEachChunk(Value frames, Value step, function_ref<void()> visit) {
    first = b.index(0);
    end = frames;
    if (!step)
      return visit();
    b.loop(first, b.ceilDiv(frames, step), [&](Value index) {
      first = b.mul(index, step);
      end = b.min(b.add(first, step), frames);
      visit();
    });
  }

  void emitCalls() {
    DimsRef across = plan.sumsFrames ? plan.rows : plan.depth;
    Value lastStaged;
    for (auto [call, sums] : llvm::zip_equal(plan.calls, stagedResults)) {
      Value lhs = MatmulOp(call.op).getLhs();
      if (!call.lhs && std::exchange(lastStaged, lhs) != lhs)
        evaluateInto(chunk(stagedLhs, across), lhs, withFrames(across));
      emitCall(call, sums);
    }
  }

  /// Fills the results over `dims` by `multiply`, or with zeros if `depth` is 0, and runs the
  /// epilogue.
  void emitResults(DimsRef dims, Value depth, function_ref<void()> multiply) {
    SmallVector<Buffer> targets;
    for (auto [call, sums] : llvm::zip_equal(plan.calls, stagedResults))
      targets.push_back(call.result       ? storage.tensors.at(KeepOp(call.keep).getResult())
                        : plan.sumsFrames ? whole(sums, dims)
                                          : chunk(sums, plan.columns));
    auto clear = [&](GenericBuilder &generic) {
      for (const Buffer &target : targets)
        generic.store(target, arith::ConstantOp::create(generic.builder(), b.getZeroAttr(element)));
    };
    b.branch(b.isBelow(b.index(0), depth), multiply, [&] { launch(dims, clear); });
    for (auto [call, target] : llvm::zip_equal(plan.calls, targets))
      storage.tensors[call.value] = target;
    if (!plan.epilogue.empty())
      launch(dims, [&](GenericBuilder &generic) {
        for (KeepOp keep : plan.epilogue)
          generic.write(keep, generic.evaluate(keep.getSource()));
      });
  }

  void mapFrames(Value frames) {
    Value step = reserveStaging(frames);
    for (auto [rhs, staged] : stagedRhs)
      evaluateInto(whole(staged, wholeDims()), rhs, wholeDims());
    forEachChunk(frames, step, [&] {
      emitResults(withFrames(plan.columns), count(plan.depth), [&] { emitCalls(); });
    });
  }

  void sumFrames(Value frames) {
    Value step = reserveStaging(frames);
    emitResults(wholeDims(), b.count({frames, count(minors)}), [&] {
      forEachChunk(frames, step, [&] {
        for (auto [rhs, staged] : stagedRhs)
          evaluateInto(chunk(staged, plan.columns), rhs, withFrames(plan.columns));
        emitCalls();
      });
    });
  }

  CodeBuilder &b;
  Storage &storage;
  const GemmPlan &plan;
  /// Those of the sums and of both sides.
  Type element, operand;
  /// Chunks are cut along the first one or two dims of `framed`, whose positions are the frames.
  DimsRef framed, frameDims, minors;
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
