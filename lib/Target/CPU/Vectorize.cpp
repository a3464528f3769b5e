//===- Vectorize.cpp - Turns linalg ops into vector loops -----------------===//
//
// The last loop runs in vectors. If it is a reduction, the accumulators are vectors that are folded
// at its end. If an outer loop is, that one is cut into blocks of rows, and each vector runs
// through a block with its accumulators in registers. A short block, such as a window, is run
// through for several positions of the loop around it at once, which share their loads.
//
//===----------------------------------------------------------------------===//
#include "rf/Conversion/CodeBuilder.h"
#include "rf/Target/CPU/Passes.h"
#include "rf/Target/Lanes.h"
#include "rf/Target/LoopNest.h"

#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace rf {
#define GEN_PASS_DEF_CPUVECTORIZE
#include "rf/CPUPasses.h.inc"

namespace {
using Values = CodeBuilder::Values;

/// Adjacent rows of kLongRow elements or more go one by one, since the hardware prefetches a block
/// of them at half the speed.
constexpr int64_t kRowsPerBlock = 8, kShortLoop = 64, kLongRow = 256;
/// In bytes: a tensor that does not stay in the cache, and a row whose two partial lines matter
/// little.
constexpr int64_t kStreamedTensor = int64_t{16} << 20, kStreamedRow = 2048;

class NestEmitter {
public:
  NestEmitter(CodeBuilder &b, LoopNest &nest, unsigned vectorBits)
      : b(b), nest(nest), last(nest.loops.size() - 1) {
    for (size_t i = 0; i < last && !nest.loops[last].isReduction; ++i)
      if (nest.loops[i].isReduction && !nest.reductions.empty())
        blocked = i;
    chooseWidths(vectorBits);
    if (size_t level = blocked.value_or(0); level > 0 && isShort(level) &&
                                            !nest.loops[level - 1].isReduction &&
                                            nest.reductions.size() == 1 && wide > narrow &&
                                            getConstantIntValue(nest.loops[level].size) > 2) {
      jammed = level - 1;
      mostJammed = vectorBits >= 512 ? 4 : 2;
    }
  }

  void emit() {
    // Hoisted loads must not run if the loops do not.
    Value isNeeded = arith::ConstantIntOp::create(b, 1, 1);
    for (const LoopNest::Loop &loop : nest.loops)
      isNeeded = b.createOrFold<arith::AndIOp>(isNeeded, isLess(b.index(0), loop.size));
    b.branch(isNeeded, [&] { emitFrom(0, Lanes(b)); });
  }

private:
  void chooseWidths(unsigned vectorBits) {
    unsigned bits = 32, cost = nest.isContiguous && !nest.hasVaryingBranch ? 0 : 100;
    nest.body.walk([&](Operation *op) {
      for (Type type : op->getResultTypes())
        if (type.isIntOrFloat() && !type.isIndex())
          bits = std::max(
              bits, type.isF64() || isa<memref::LoadOp>(op) ? type.getIntOrFloatBitWidth() : 0);

      bool isSimple = !isa<math::MathDialect>(op->getDialect()) || isa<math::AbsFOp>(op);
      if (isa<arith::RemFOp, arith::DivSIOp, arith::DivUIOp>(op))
        cost += 100;
      else if (op->getNumResults() == 1 && !op->getResult(0).getType().isIndex())
        cost += isSimple ? 1 : 14;
    });
    narrow = std::max(vectorBits / bits, 1U);
    if (std::optional<int64_t> size = getConstantIntValue(nest.loops[last].size))
      narrow = std::clamp<int64_t>(static_cast<int64_t>(llvm::PowerOf2Ceil(*size)), 1, narrow);
    // Several vectors at a time hide the latency of long chains, as far as registers last.
    wide = narrow * (cost <= 50 ? 4 : cost < 100 ? 2 : 1);
    if (nest.hasVaryingLoop)
      narrow = wide = 1;
  }

  /// Whether all rows of a loop stay in the cache.
  bool isShort(size_t level) const {
    return getConstantIntValue(nest.loops[level].size).value_or(kShortLoop + 1) <= kShortLoop &&
           !nest.loops[level].hasAdjacentRows;
  }

  Value isLess(Value x, Value y) {
    return b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::slt, x, y);
  }
  Value modulo(Value x, int64_t powerOfTwo) {
    return b.lowBits(x, b.index(llvm::Log2_64(powerOfTwo)));
  }

  void emitFrom(size_t level, Lanes lanes) {
    lanes.hoist(nest.body);
    if (!nest.reductions.empty() ? llvm::all_of(ArrayRef(nest.loops).drop_front(level),
                                                std::mem_fn(&LoopNest::Loop::isReduction))
                                 : level == last && nest.loops[last].isReduction)
      return emitReducedRows(level, lanes);
    if (level == last)
      return emitRow(lanes);
    Value size = nest.loops[level].size;
    if (level == jammed)
      return emitJammed(size, lanes);
    Value step = b.index(level == blocked ? kRowsPerBlock : 1);
    if (level == blocked && isShort(level))
      step = b.max(size, b.index(1));
    if (level == blocked && nest.loops[level].hasAdjacentRows)
      step = b.select(isLess(nest.loops[last].size, b.index(kLongRow)), step, b.index(1));
    b.loop(b.index(0), size, step, {}, [&](Value at, ValueRange) {
      if (isOneInteger(step))
        nest.setIndex(lanes, level, at);
      else
        rows = {at, b.min(b.add(at, step), size)};
      emitFrom(level + 1, lanes);
      return Values();
    });
  }

  void emitJammed(Value size, const Lanes &lanes) {
    Value begin = b.index(0);
    for (int64_t count : {mostJammed, int64_t{1}}) {
      Value end = b.sub(size, modulo(size, count));
      b.loop(begin, end, b.index(count), {}, [&](Value at, ValueRange) {
        positions =
            llvm::map_to_vector(llvm::seq(count), [&](int64_t i) { return b.add(at, b.index(i)); });
        emitFrom(jammed.value_or(0) + 1, lanes);
        return Values();
      });
      begin = end;
    }
  }

  using Step = function_ref<Values(Lanes &, ValueRange)>;

  Values run(Lanes lanes, Value at, int64_t width, Value remaining, ValueRange carried, Step step) {
    nest.spread(lanes, at, width, remaining);
    return step(lanes, carried);
  }

  Values runMasked(const Lanes &outer, Value at, int64_t width, Value count, ValueRange carried,
                   Step step) {
    return b.choose(
        isLess(b.index(0), count), [&] { return run(outer, at, width, count, carried, step); },
        carried);
  }

  /// Covers the last loop from `begin` with wide vectors, narrow ones, and a masked one. `step`
  /// gets the lanes and the accumulators, which are folded as the vectors get narrower.
  Values sweep(const Lanes &outer, Value begin, Values carried, Step step) {
    Value size = nest.loops[last].size;
    for (int64_t width : wide == narrow ? SmallVector{narrow} : SmallVector{wide, narrow}) {
      Value end = b.sub(size, modulo(b.sub(size, begin), width));
      carried = b.loop(
          begin, end, b.index(width), nest.fold(b, carried, width),
          [&](Value at, ValueRange values) { return run(outer, at, width, {}, values, step); });
      begin = end;
    }
    return runMasked(outer, begin, narrow, b.sub(size, begin), carried, step);
  }

  /// A tensor too large for the cache is written past it, which saves reading each line first. That
  /// takes whole lines, so this emits the part of a row before its first one, and gives its size.
  Value startStream(Lanes &outer, Step step) {
    Value memory = nest.finalStore.getMemRef(), size = nest.loops[last].size;
    int64_t bytes =
        llvm::divideCeilSigned(nest.finalStore.getMemRefType().getElementTypeBitWidth(), 8);
    int64_t line = kLineBytes / bytes, known = getConstantIntValue(size).value_or(kStreamedRow);
    if (wide < line || (known * bytes < kStreamedRow && known % line != 0))
      return b.index(0);
    Lanes first = outer;
    nest.setIndex(first, last, b.index(0));
    first.hoist(nest.body);
    Value row = first.scalarOf(nest.finalStore.getIndices()[0]), zero = b.index(0);
    Value start = memref::ExtractAlignedPointerAsIndexOp::create(b, memory);
    Value place = b.add(b.div(start, b.index(bytes)), row), head = modulo(b.sub(zero, place), line);

    Value isWhole = isLess(b.add(head, modulo(size, line)), b.index(1));
    Value isStreamed = arith::AndIOp::create(
        b, isLess(b.index(kStreamedTensor / bytes), memref::DimOp::create(b, memory, 0)),
        arith::OrIOp::create(b, isWhole, isLess(b.index(kStreamedRow / bytes), size)));
    head = b.select(isStreamed, head, zero);
    // A miss on the partial line at the end would hold up the next row.
    b.branch(isLess(zero, b.select(isStreamed, modulo(b.add(place, size), line), zero)), [&] {
      memref::PrefetchOp::create(b, memory, b.add(row, size), /*isWrite=*/true, /*localityHint=*/3,
                                 /*isDataCache=*/true);
    });
    runMasked(outer, b.index(0), line, head, {}, step);
    outer.streamIf(isStreamed);
    return head;
  }

  /// One narrow vector per reduction, for the loops from `level` on, all of which are reductions.
  Values reduceRows(size_t level, const Lanes &outer) {
    if (level == last)
      return sweep(outer, b.index(0), nest.startAccumulators(b, wide),
                   [&](Lanes &lanes, ValueRange old) {
                     return lanes.blend(nest.accumulate(b, lanes, old), old);
                   });
    auto addRow = [&](Value at, ValueRange old) {
      Lanes lanes = outer;
      nest.setIndex(lanes, level, at);
      lanes.hoist(nest.body);
      Values totals = reduceRows(level + 1, lanes);
      for (auto [total, before, reduction] : llvm::zip_equal(totals, old, nest.reductions))
        total = combine(b, reduction.kind, before, total);
      return totals;
    };
    return b.loop(b.index(0), nest.loops[level].size, b.index(1), nest.startAccumulators(b, narrow),
                  addRow);
  }

  void emitReducedRows(size_t level, const Lanes &outer) {
    Values totals = reduceRows(level, outer);
    nest.addToMemory(outer, llvm::map_to_vector(nest.fold(b, totals, 1), [&](Value total) -> Value {
                       return vector::ExtractOp::create(b, total, 0);
                     }));
  }

  void emitRow(Lanes outer) {
    auto step = [&](Lanes &lanes, ValueRange) {
      if (!blocked) {
        lanes.emit(nest.body);
        return Values();
      }
      std::vector<Lanes> copies(std::max<size_t>(positions.size(), 1), lanes);
      for (auto [copy, position] : llvm::zip(copies, positions))
        nest.setIndex(copy, jammed.value_or(0), position);
      size_t count = nest.reductions.size();
      Values start;
      for (size_t i = 0; i < copies.size(); ++i)
        start.append(nest.startAccumulators(b, lanes.getWidth()));
      auto addRow = [&](Value row, ValueRange old) {
        Values next;
        for (Lanes inner : copies) {
          if (row)
            nest.setIndex(inner, blocked.value_or(0), row);
          next.append(
              nest.accumulate(b, inner, row ? old.slice(next.size(), count) : ValueRange()));
        }
        return next;
      };
      Values totals =
          rows.first ? b.loop(rows.first, rows.second, b.index(1), start, addRow) : addRow({}, {});
      for (auto [i, copy] : llvm::enumerate(copies))
        nest.addToMemory(copy, ValueRange(totals).slice(i * count, count));
      return Values();
    };
    Value begin = nest.finalStore ? startStream(outer, step) : b.index(0);
    sweep(outer, begin, {}, step);
  }

  CodeBuilder &b;
  LoopNest &nest;
  size_t last;
  int64_t narrow = 1, wide = 1;
  /// The outer reduction loop that runs in blocks, and the rows of the current one, which are null
  /// if it has just one.
  std::optional<size_t> blocked;
  std::pair<Value, Value> rows;
  /// The parallel loop around a short block, and the positions that it is at.
  std::optional<size_t> jammed;
  int64_t mostJammed = 1;
  Values positions;
};

struct CPUVectorize final : impl::CPUVectorizeBase<CPUVectorize> {
  using Base::Base;

  void runOnOperation() override {
    if (!llvm::isPowerOf2_32(vectorBits) || vectorBits > 4096) {
      getOperation().emitError("vector-bits must be a power of two up to 4096");
      return signalPassFailure();
    }
    IRRewriter rewriter(&getContext());
    getOperation().walk([&](linalg::LinalgOp op) {
      if (!op.hasPureBufferSemantics())
        return;
      CodeBuilder b(op.getLoc(), op);
      rewriter.setInsertionPoint(op);
      if (std::unique_ptr<LoopNest> nest = LoopNest::from(b, op))
        NestEmitter(b, *nest, vectorBits).emit();
      else if (failed(linalg::linalgOpToLoops(rewriter, op)))
        return signalPassFailure();
      op->erase();
    });
  }
};
} // namespace
} // namespace rf
