//===- SortEmitter.cpp - rf.sort with a task per position of other dims ---===//
//
// An element's key is its rank followed by its position, so keys are distinct and ties need no
// rule. Few keys are sorted when few are wanted:
//
// - A processor collects candidates, and whenever it has twice as many as it wants, sorts them and
//   keeps the first half. The last of those is a threshold, which vectors are compared with. Of n
//   elements in random order, about k log(n / k) pass it.
// - A GPU finds the best key in each of about sqrt(n k) groups. The k best elements lie in the k
//   groups with the best of these, so it sorts the groups and then the elements of the first k.
//
//===----------------------------------------------------------------------===//
#include "Emitters.h"
#include "Scalars.h"
#include "Sorting.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/DTypes.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace rf {
namespace {
using Values = CodeBuilder::Values;

/// The elements that are compared with the threshold at once, for one bit each of an i64.
constexpr int64_t kBlock = 64;

/// A scalar that branches and loops update.
struct Variable {
  Variable(CodeBuilder &b, Value initial)
      : b(b), cell(memref::AllocaOp::create(b, MemRefType::get({}, initial.getType()))) {
    set(initial);
  }
  Value get() const { return memref::LoadOp::create(b, cell); }
  void set(Value value) const { memref::StoreOp::create(b, value, cell); }

  CodeBuilder &b;
  Value cell;
};

/// Keys in order: their half, and how many there are.
struct Sorted {
  Value half, count;
};

class SortEmitter {
public:
  SortEmitter(CodeBuilder &b, const Storage &storage, SortOp op)
      : b(b), storage(storage), op(op), source(storage.tensors.at(op.getSource())),
        space(dimsOf(op.getSource())), along(toDims(op.getAlong())), kept(subtract(space, along)),
        into(toDims(op.getInto())[0]), extents(storage.extents(b, along)), total(b.count(extents)),
        most(b.min(storage.extent(b, into), total)) {
    bool hasShortPositions =
        along.size() == 1 || (areStatic(along) && staticVolume(along) <= kMaxLength);
    keyType = b.getIntegerType(
        hasShortPositions && source.element.getIntOrFloatBitWidth() <= 32 ? 64 : 128);
  }

  void emit() {
    constexpr int64_t kWorkPerResult = 32, kLeastSurplus = 4;
    Value capacity, work = b.add(total, b.mul(most, b.index(kWorkPerResult)));
    if (storage.isOnGPU) {
      Value bits = b.div(b.log2Ceil(b.div(total, b.max(most, b.index(1)))), b.index(2));
      groupSize = b.shiftUp(b.index(1), bits);
      groups = b.ceilDiv(total, groupSize);
      capacity = b.max(groups, b.mul(most, groupSize));
    } else {
      capacity = b.min(b.add(most, b.max(most, b.index(kLeastSurplus))), b.add(total, b.index(1)));
    }
    b.parallel(storage.extents(b, kept), work, [&](ValueRange task) {
      keys.emplace(b, keyType, capacity, storage.isOnGPU);
      if (!storage.isOnGPU)
        found.emplace(Candidates{
            {b, b.index(0)},
            {b, b.index(0)},
            {b, key(-1)},
            {b, arith::ConstantOp::create(b, b.getZeroAttr(storageType(source.element)))}});
      for (auto [dim, position] : llvm::zip_equal(kept, task))
        row[dim] = {position, {}};
      storage.splitAtLengths(b, row, raggedIn(kept), [&](const Box &) { emitRow(capacity); });
      keys->release();
    });
  }

private:
  /// What a processor has collected so far. Only keys below the threshold are of use.
  struct Candidates {
    Variable half, count, thresholdKey, thresholdElement;
  };

  void emitRow(Value capacity) {
    Value wanted = storage.bound(b, into, dimsOf(op.getValues()), cornerOf(row));
    b.branch(b.isBelow(b.index(0), wanted), [&] {
      Sorted sorted = storage.isOnGPU          ? sortGroups()
                      : isBool(source.element) ? partition(wanted)
                                               : filter(wanted, capacity);
      auto write = [&](Value place) { writeResults(sorted, place); };
      storage.isOnGPU ? b.spread(wanted, write) : b.loop(b.index(0), wanted, write);
    });
  }

  // From the top, a key has one bit that marks padding, the rank, and the row-major position.

  int64_t positionBits() const { return (keyType.getWidth() / 2) - 1; }
  Value key(int64_t value) {
    APInt bits(keyType.getWidth(), value, /*isSigned=*/true);
    return arith::ConstantOp::create(b, b.getIntegerAttr(keyType, bits));
  }
  Value paddingBit() { return b.shiftUp(key(1), key(keyType.getWidth() - 1)); }
  Value withPosition(Value high, Value flat) {
    return arith::OrIOp::create(b, high, arith::IndexCastUIOp::create(b, keyType, flat));
  }

  Value keyOf(const Box &at, Value flat) {
    Value rank = emitRank(b, source.load(b, cornerOf(at)), source.element);
    if (op.getDescending())
      rank = arith::XOrIOp::create(b, rank, emitConstant(b, b.getIntegerAttr(rank.getType(), -1)));
    return withPosition(b.shiftUp(arith::ExtUIOp::create(b, keyType, rank), key(positionBits())),
                        flat);
  }

  Value positionIn(Value packed) {
    return b.lowBits(arith::IndexCastUIOp::create(b, b.getIndexType(), packed),
                     b.index(positionBits()));
  }

  Box boxAt(Value flat) {
    // Code for an empty dim never runs, but must not divide by the constant 0.
    auto counts = llvm::map_to_vector(extents, [&](Value n) { return b.max(n, b.index(1)); });
    Box at = row;
    for (auto [dim, position] : llvm::zip_equal(along, b.delinearize(flat, counts)))
      at[dim] = {position, {}};
    return at;
  }

  void writeResults(Sorted sorted, Value place) {
    Value packed = b.choose(
                        b.isBelow(place, sorted.count),
                        [&] { return Values{keys->get(sorted.half, place)}; }, paddingBit())
                       .front();
    Type element = source.element;
    TypedAttr last =
        getNeutralElement(op.getDescending() ? ReduceMode::Max : ReduceMode::Min, element);
    Values missing(op->getNumResults(), emitConstant(b, b.getI64IntegerAttr(0)));
    missing[0] = toStorage(b, emitConstant(b, last), element);
    auto read = [&] {
      Box from = boxAt(positionIn(packed));
      Values results{source.load(b, cornerOf(from))};
      for (DimAttr dim : along)
        results.push_back(arith::IndexCastOp::create(b, b.getI64Type(), from.at(dim).begin));
      return results;
    };
    Values results = b.choose(b.isBelow(packed, paddingBit()), read, missing);
    Box to = row;
    to[into] = {place, {}};
    Dims unchecked = subtract(raggedIn(dimsOf(op.getValues())), unite(raggedIn(kept), into));
    storage.splitAtLengths(b, to, unchecked, [&](const Box &) {
      for (auto [tensor, value] : llvm::zip_equal(op->getResults(), results))
        storage.tensors.at(tensor).store(b, value, cornerOf(to));
    });
  }

  /// The dims of the source whose lengths differ between the elements of a task.
  Dims uncheckedDims() const { return subtract(raggedIn(space), raggedIn(kept)); }

  // On a GPU

  Value keyOrPadding(Value flat) {
    Box at = boxAt(flat);
    Value padding = withPosition(paddingBit(), flat);
    Dims unchecked = parentsFirst(uncheckedDims());
    std::function<Values(DimsRef)> check = [&](DimsRef dims) -> Values {
      if (dims.empty())
        return {keyOf(at, flat)};
      Value length = storage.bound(b, dims[0], space, cornerOf(at));
      return b.choose(
          b.isBelow(at.at(dims[0]).begin, length), [&] { return check(dims.drop_front()); },
          padding);
    };
    return b.choose(b.isBelow(flat, total), [&] { return check(unchecked); }, padding).front();
  }

  /// The members of a group are `groups` apart, so that neighboring threads read neighbors.
  Sorted sortGroups() {
    Value zero = b.index(0), one = b.index(1), stride = b.max(groups, one);
    b.spread(groups, [&](Value group) {
      auto improve = [&](Value flat, ValueRange best) {
        return Values{arith::MinUIOp::create(b, best[0], keyOrPadding(flat))};
      };
      keys->set(zero, group, b.loop(group, total, stride, key(-1), improve).front());
    });
    Value half = keys->sort(zero, groups);
    auto sortMembers = [&] {
      Value other = keys->otherHalf(half), count = b.mul(most, groupSize);
      b.spread(count, [&](Value place) {
        Values member = b.delinearize(place, {most, groupSize});
        Value group =
            b.createOrFold<arith::RemUIOp>(positionIn(keys->get(half, member[0])), stride);
        keys->set(other, place, keyOrPadding(b.add(group, b.mul(member[1], groups))));
      });
      return Values{keys->sort(other, count)};
    };
    return {b.choose(b.isBelow(one, groupSize), sortMembers, half).front(), most};
  }

  // On a processor

  /// Valid elements that follow each other along the last dim.
  struct Run {
    Box first;
    Value flat, size;
  };

  void forEachRun(Box box, DimsRef rest, Value flat, function_ref<void(const Run &)> visit) {
    DimAttr dim = rest.front();
    Value extent = storage.extent(b, dim);
    flat = b.mul(flat, extent);
    if (rest.size() > 1)
      return b.loop(b.index(0), extent, [&](Value position) {
        box[dim] = {position, {}};
        forEachRun(box, rest.drop_front(), b.add(flat, position), visit);
      });
    box[dim] = {b.index(0), extent};
    storage.splitAtLengths(b, box, uncheckedDims(), [&](const Box &valid) {
      Span span = valid.at(dim);
      visit({valid, b.add(flat, span.begin), span.isPoint() ? b.index(1) : span.size});
    });
  }

  Box elementOf(const Run &run, Value offset) {
    Box at = run.first;
    at[along.back()].begin = b.add(at[along.back()].begin, offset);
    return at;
  }

  Value keyOf(const Run &run, Value offset) {
    return keyOf(elementOf(run, offset), b.add(run.flat, offset));
  }

  /// Bool needs no sort, but a pass for each of its values. A masked select takes only the first.
  Sorted partition(Value wanted) {
    Value zero = b.index(0), one = b.index(1);
    b.loop(zero, b.index(2), [&](Value pass) {
      Value isTaken = op.getDescending() ? b.isBelow(pass, one) : b.isBelow(zero, pass);
      forEachRun(row, along, zero, [&](const Run &run) {
        auto append = [&](Value offset, ValueRange count) {
          keys->set(zero, b.min(count[0], wanted), withPosition(key(0), b.add(run.flat, offset)));
          Box at = elementOf(run, offset);
          Value element = fromStorage(b, source.load(b, cornerOf(at)), source.element);
          Value matches = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, element, isTaken);
          return Values{
              b.add(count[0], arith::IndexCastUIOp::create(b, b.getIndexType(), matches))};
        };
        Value before = found->count.get();
        Value size = b.select(b.isBelow(before, wanted), run.size, zero);
        found->count.set(b.loop(zero, size, one, before, append).front());
      });
    });
    return {zero, found->count.get()};
  }

  Sorted filter(Value wanted, Value capacity) {
    forEachRun(row, along, b.index(0), [&](const Run &run) {
      b.loop(b.index(0), run.size, b.index(kBlock), {}, [&](Value start, ValueRange) {
        forEachBit(findCandidates(run, start),
                   [&](Value bit) { offer(keyOf(run, b.add(start, bit)), wanted, capacity); });
        return Values();
      });
    });
    Value count = found->count.get();
    return {keys->sort(found->half.get(), count), count};
  }

  void offer(Value candidate, Value wanted, Value capacity) {
    b.branch(b.isBelow(candidate, found->thresholdKey.get()), [&] {
      Value count = found->count.get();
      keys->set(found->half.get(), count, candidate);
      found->count.set(count = b.add(count, b.index(1)));
      b.branch(arith::CmpIOp::create(b, arith::CmpIPredicate::eq, count, capacity), [&] {
        Value half = keys->sort(found->half.get(), capacity);
        Value last = keys->get(half, b.sub(wanted, b.index(1)));
        Box at = boxAt(positionIn(last));
        found->half.set(half);
        found->count.set(wanted);
        found->thresholdKey.set(last);
        found->thresholdElement.set(source.load(b, cornerOf(at)));
      });
    });
  }

  /// A bit for each element of a block that may come before the threshold.
  Value findCandidates(const Run &run, Value start) {
    Value block = b.index(kBlock),
          lacking = b.max(b.sub(b.add(start, block), run.size), b.index(0));
    Value bits = b.index(-1), stride = source.strideAlong(along.back());
    if (stride && isOneInteger(stride)) {
      Value canCompare = b.createOrFold<arith::AndIOp>(
          b.isBelow(b.index(kBlock - 1), run.size), b.isBelow(found->thresholdKey.get(), key(-1)));
      // The last block of a run overlaps the one before.
      auto compare = [&] { return Values{compareBlock(elementOf(run, b.sub(start, lacking)))}; };
      bits = b.choose(canCompare, compare, bits).front();
    }
    return b.shiftDown(bits, lacking);
  }

  /// An element that equals the threshold has a later position, so it does not pass. NaN does.
  Value compareBlock(const Box &first) {
    Type element = source.element;
    auto vectorOf = [](Type type) { return VectorType::get({kBlock}, type); };
    Value block = vector::LoadOp::create(b, vectorOf(storageType(element)), source.memory,
                                         source.address(b, cornerOf(first)));
    if (element.isBF16())
      block = arith::BitcastOp::create(b, vectorOf(element), block);
    if (isHalf(element))
      block = arith::ExtFOp::create(b, vectorOf(b.getF32Type()), block);
    Value threshold = vector::BroadcastOp::create(
        b, block.getType(), fromStorage(b, found->thresholdElement.get(), element));
    auto [low, high] =
        op.getDescending() ? std::pair(threshold, block) : std::pair(block, threshold);
    Value passes =
        isFloat(element)
            ? Value(arith::CmpFOp::create(b, arith::CmpFPredicate::ULT, low, high))
            : arith::CmpIOp::create(b,
                                    element.isUnsignedInteger() ? arith::CmpIPredicate::ult
                                                                : arith::CmpIPredicate::slt,
                                    low, high);
    Value bits = vector::BitCastOp::create(b, VectorType::get({1}, b.getI64Type()), passes);
    return toIndex(b, vector::ExtractOp::create(b, bits, 0), b.getI64Type());
  }

  void forEachBit(Value bits, function_ref<void(Value)> visit) {
    auto test = [&](OpBuilder &, Location, ValueRange left) {
      scf::ConditionOp::create(b, b.isBelow(b.index(0), left[0]), left);
    };
    auto step = [&](OpBuilder &, Location, ValueRange left) {
      Value word = arith::IndexCastOp::create(b, b.getI64Type(), left[0]);
      visit(toIndex(b, math::CountTrailingZerosOp::create(b, word), word.getType()));
      scf::YieldOp::create(b, Value(arith::AndIOp::create(b, left[0], b.sub(left[0], b.index(1)))));
    };
    scf::WhileOp::create(b, b.getIndexType(), bits, test, step);
  }

  CodeBuilder &b;
  const Storage &storage;
  SortOp op;
  const Buffer &source;
  DimsRef space;
  Dims along, kept;
  DimAttr into;
  SmallVector<Value> extents;
  /// The positions up to the extents of `along`, and the most that a task gives of them.
  Value total, most;
  Value groups, groupSize;
  IntegerType keyType;
  /// The task's position along the other dims.
  Box row;
  std::optional<SortKeys> keys;
  std::optional<Candidates> found;
};
} // namespace

void emitSort(CodeBuilder &b, const Storage &storage, SortOp op) {
  SortEmitter(b, storage, op).emit();
}

} // namespace rf
