//===- Distribute.cpp - Shares a loop nest among the threads of a block ---===//
//
// A thread's index is cut into three fields. The lowest runs along the last loop, a vector per
// thread, so that a warp reads neighboring addresses. The next shares the other reduction loops,
// and the highest the other parallel loops. The widths of the fields follow from the sizes of the
// loops at run time: short rows share a warp, and a long one gets the whole block.
//
//===----------------------------------------------------------------------===//
#include "Threads.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace rf {
namespace {
using Values = CodeBuilder::Values;

/// The widest access of a thread, in bytes.
constexpr int64_t kVectorBytes = 16;

class Distributor {
public:
  Distributor(CodeBuilder &b, LoopNest &nest, Threads &threads)
      : b(b), nest(nest), threads(threads), size(nest.loops.back().size), width(chooseWidth()),
        vectors(b.ceilDiv(size, b.index(width))) {
    for (auto [level, loop] : llvm::enumerate(ArrayRef(nest.loops).drop_back()))
      (loop.isReduction && !nest.reductions.empty() ? reduced : rows).add(b, level, loop.size);
  }

  void emit(bool usesTeam) {
    bool foldsLanes = nest.loops.back().isReduction && !nest.reductions.empty();
    chooseFields(foldsLanes);
    Value firstRow = b.index(0), rowStep = b.shiftDown(threads.count, groupBits);
    Value firstVector = b.index(0), vectorStep = b.shiftUp(b.index(1), laneBits);
    if (usesTeam) {
      Value byRows = b.isBelow(rowStep, rows.count(b));
      Value byVectors = b.isBelow(rows.count(b), b.add(rowStep, b.index(1)));
      share(firstRow, rowStep, byRows);
      share(firstVector, vectorStep, byVectors);
    }

    // All threads take the same steps, so that they meet in the reductions.
    b.loop(firstRow, rows.count(b), rowStep, {}, [&](Value base, ValueRange) {
      Value row = b.add(base, b.shiftDown(threads.index, groupBits));
      Lanes lanes(b, kVectorBytes);
      rows.setIndices(b, nest, lanes, row);
      Value isActive = b.isBelow(row, rows.count(b));
      if (foldsLanes)
        emitReducedRow(lanes, isActive, vectorStep);
      else
        b.loop(firstVector, vectors, vectorStep, {}, [&](Value first, ValueRange) {
          emitVector(lanes, isActive, b.add(first, lane));
          return Values();
        });
      return Values();
    });
  }

private:
  /// Some of the outer loops, as one.
  struct Flat {
    void add(CodeBuilder &b, size_t level, Value size) {
      levels.push_back(level);
      sizes.push_back(size);
      total = total ? b.mul(total, size) : size;
    }
    Value count(CodeBuilder &b) const { return total ? total : b.index(1); }
    void setIndices(CodeBuilder &b, LoopNest &nest, Lanes &lanes, Value flat) const {
      for (auto [level, at] : llvm::zip_equal(levels, b.delinearize(flat, sizes)))
        nest.setIndex(lanes, level, at);
    }

    SmallVector<size_t> levels;
    SmallVector<Value> sizes;
    Value total;
  };

  int64_t chooseWidth() {
    if (!nest.isContiguous || nest.hasVaryingLoop)
      return 1;
    int64_t bytes = 2;
    auto take = [&](Value value, int64_t share) {
      bytes =
          std::max<int64_t>(bytes, getElementTypeOrSelf(value).getIntOrFloatBitWidth() / 8 / share);
    };
    // Lengths and positions are mostly the same in all lanes, and so do not count.
    nest.body.walk([&](Operation *op) {
      if (auto load = dyn_cast<memref::LoadOp>(op); load && isa<FloatType>(load.getType()))
        take(load, 1);
      else if (auto store = dyn_cast<memref::StoreOp>(op))
        take(store.getValue(), 1);
    });
    for (const LoopNest::Reduction &reduction : nest.reductions)
      take(reduction.term,
           isa<FloatType>(reduction.term.getType()) ? kExchangeBytesPerThread / kVectorBytes : 1);
    auto most =
        static_cast<int64_t>(llvm::PowerOf2Ceil(getConstantIntValue(size).value_or(kVectorBytes)));
    return std::clamp<int64_t>(most, 1, kVectorBytes / bytes);
  }

  void chooseFields(bool foldsLanes) {
    Value all = b.log2Ceil(threads.count), wanted = b.log2Ceil(vectors);
    // Where lanes are folded, rows come before more than a warp per row.
    laneBits = b.min(wanted, foldsLanes ? b.index(5) : all);
    Value rowBits = b.min(b.log2Ceil(rows.count(b)), b.sub(all, laneBits));
    if (foldsLanes)
      laneBits = b.min(wanted, b.sub(all, rowBits));
    Value shareBits = reduced.total
                          ? b.min(b.log2Ceil(reduced.total), b.sub(b.sub(all, rowBits), laneBits))
                          : b.index(0);
    groupBits = b.add(laneBits, shareBits);
    lane = b.lowBits(threads.index, laneBits);
    firstReduced = b.lowBits(b.shiftDown(threads.index, laneBits), shareBits);
    reducedStep = b.shiftUp(b.index(1), shareBits);
  }

  /// Where `condition` holds, has the blocks of the team take turns in a loop.
  void share(Value &first, Value &step, Value condition) {
    first = b.select(condition, b.mul(threads.rank, step), first);
    step = b.select(condition, b.mul(threads.teamSize, step), step);
  }

  Lanes atVector(Lanes lanes, Value vector) {
    Value first = b.mul(vector, b.index(width));
    bool isWhole = getConstantIntValue(size).value_or(1) % width == 0;
    nest.spread(lanes, first, width, isWhole ? Value() : b.min(b.sub(size, first), b.index(width)));
    return lanes;
  }

  /// Runs `step` for this thread's share of the outer reduction loops.
  Values forEachReduced(const Lanes &outer, ValueRange start,
                        function_ref<Values(Lanes &, ValueRange)> step) {
    auto body = [&](Value flat, ValueRange carried) {
      Lanes lanes = outer;
      reduced.setIndices(b, nest, lanes, flat);
      return step(lanes, carried);
    };
    return reduced.total ? b.loop(firstReduced, reduced.total, reducedStep, start, body)
                         : body(firstReduced, start);
  }

  Values reduceAmongThreads(Values partials, Value low) {
    for (auto [value, reduction] : llvm::zip_equal(partials, nest.reductions))
      value = threads.reduce(reduction.kind, value, low, groupBits);
    return partials;
  }

  Value both(Value x, Value y) { return b.createOrFold<arith::AndIOp>(x, y); }

  void emitVector(const Lanes &outer, Value isRowActive, Value vector) {
    Value isActive = both(isRowActive, b.isBelow(vector, vectors));
    Lanes lanes = atVector(outer, vector);
    Values start = nest.startAccumulators(b, width);
    auto step = [&](Lanes &inner, ValueRange old) { return nest.accumulate(b, inner, old); };
    Values partials = b.choose(isActive, [&] { return forEachReduced(lanes, start, step); }, start);
    if (partials.empty())
      return;
    partials = reduceAmongThreads(partials, laneBits);
    b.branch(both(isActive, b.isBelow(firstReduced, b.index(1))),
             [&] { nest.addToMemory(lanes, partials); });
  }

  void emitReducedRow(const Lanes &outer, Value isActive, Value vectorStep) {
    auto alongRow = [&](Lanes &inRow, ValueRange start) {
      return b.loop(lane, vectors, vectorStep, start, [&](Value vector, ValueRange old) {
        Lanes lanes = atVector(inRow, vector);
        return lanes.blend(nest.accumulate(b, lanes, old), old);
      });
    };
    Values start = nest.startAccumulators(b, width);
    Values partials =
        b.choose(isActive, [&] { return forEachReduced(outer, start, alongRow); }, start);
    partials = reduceAmongThreads(nest.fold(b, partials, 1), b.index(0));
    b.branch(both(isActive, b.isBelow(b.lowBits(threads.index, groupBits), b.index(1))), [&] {
      nest.addToMemory(outer, llvm::map_to_vector(partials, [&](Value total) -> Value {
                         return vector::ExtractOp::create(b, total, 0);
                       }));
    });
  }

  CodeBuilder &b;
  LoopNest &nest;
  Threads &threads;
  /// The last loop: its positions, those of a thread's vector, and its vectors.
  Value size;
  int64_t width;
  Value vectors;
  Flat rows, reduced;
  /// Where the lowest field ends, and the middle one.
  Value laneBits, groupBits;
  Value lane, firstReduced, reducedStep;
};
} // namespace

void distribute(CodeBuilder &b, LoopNest &nest, Threads &threads, bool usesTeam) {
  Distributor(b, nest, threads).emit(usesTeam);
}

} // namespace rf
