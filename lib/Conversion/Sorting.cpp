#include "Sorting.h"

#include "Scalars.h"
#include "rf/IR/DTypes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace rf {

Value emitRank(CodeBuilder &b, Value stored, Type element) {
  unsigned width = std::max(element.getIntOrFloatBitWidth(), 32U);
  Type type = b.getIntegerType(width);
  auto number = [&](const APInt &bits) { return emitConstant(b, b.getIntegerAttr(type, bits)); };
  Value value = fromStorage(b, stored, element), sign = number(APInt::getSignMask(width));
  if (!isFloat(element))
    return arith::XOrIOp::create(b, emitConversion(b, value, element, type), sign);
  // Both zeros are at the middle of the range, with the magnitudes on either side.
  Value bits = arith::BitcastOp::create(b, type, value);
  Value magnitude = arith::AndIOp::create(b, bits, number(APInt::getSignedMaxValue(width)));
  Value rank = b.select(b.isBelow(bits, sign), b.add(sign, magnitude), b.sub(sign, magnitude));
  return b.select(arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, value, value),
                  number(APInt::getAllOnes(width)), rank);
}

CodeBuilder::Values emitBisections(CodeBuilder &b, size_t searches, Value count,
                                   function_ref<Value(size_t search, Value place)> isBefore) {
  // A range is its first place and its size, which halves whatever the tests give. Several places
  // are a vector, as LLVM would turn the choices of scalars into branches that cannot be guessed.
  auto lanes = static_cast<int64_t>(searches);
  auto inAll = [&](Value scalar) {
    return lanes == 1
               ? scalar
               : vector::BroadcastOp::create(b, VectorType::get({lanes}, scalar.getType()), scalar);
  };
  auto split = [&](Value places) {
    return llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) {
      return lanes == 1 ? places : vector::ExtractOp::create(b, places, lane);
    });
  };
  auto test = [&](OpBuilder &, Location, ValueRange range) {
    scf::ConditionOp::create(b, b.isBelow(b.index(0), range[1]), range);
  };
  auto halve = [&](OpBuilder &, Location, ValueRange range) {
    Value half = b.div(range[1], b.index(2));
    CodeBuilder::Values tests;
    for (auto [search, first] : llvm::enumerate(split(range[0])))
      tests.push_back(isBefore(search, b.add(first, half)));
    Value isPassed =
        lanes == 1
            ? tests[0]
            : vector::FromElementsOp::create(b, VectorType::get({lanes}, b.getI1Type()), tests);
    Value upper = b.add(range[0], inAll(b.sub(range[1], half)));
    scf::YieldOp::create(b, ValueRange{b.select(isPassed, upper, range[0]), half});
  };
  CodeBuilder::Values start{inAll(b.index(0)), count};
  return split(
      scf::WhileOp::create(b, ValueRange(start).getTypes(), start, test, halve).getResult(0));
}

SortKeys::SortKeys(CodeBuilder &b, Type type, Value halfSize, bool isOnGPU)
    : b(b), capacity(halfSize), isOnGPU(isOnGPU) {
  Value size;
  {
    // A target gives the task scratch memory for a size that is known before it starts.
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPoint(b.getBlock()->getParentOp());
    size = b.add(b.add(capacity, capacity), b.index(1));
  }
  memory = memref::AllocOp::create(b, MemRefType::get({ShapedType::kDynamic}, type), size);
}

void SortKeys::release() { memref::DeallocOp::create(b, memory); }

Value SortKeys::get(Value half, Value place) const {
  return memref::LoadOp::create(b, memory, b.add(half, place));
}

void SortKeys::set(Value half, Value place, Value key) const {
  memref::StoreOp::create(b, key, memory, b.add(half, place));
}

Value SortKeys::countBelow(Value key, Value first, Value count) const {
  auto isLess = [&](size_t, Value place) { return b.isBelow(get(first, place), key); };
  return emitBisections(b, 1, count, isLess).front();
}

Value SortKeys::sort(Value half, Value count) const {
  auto merge = [&](Value round, ValueRange from) -> CodeBuilder::Values {
    if (isOnGPU)
      b.spread(count, [&](Value place) { placeKey(from[0], count, round, place); });
    else
      mergeRuns(from[0], count, b.shiftUp(b.index(1), round));
    return {otherHalf(from[0])};
  };
  return b.loop(b.index(0), b.log2Ceil(count), b.index(1), half, merge).front();
}

/// Merges without branches. A run that has ended reads one place too far and ignores that key.
void SortKeys::mergeRuns(Value from, Value count, Value run) const {
  Type type = getElementTypeOrSelf(memory);
  Value none = arith::ConstantOp::create(
      b, b.getIntegerAttr(type, APInt::getAllOnes(type.getIntOrFloatBitWidth())));
  Value to = otherHalf(from);
  b.loop(b.index(0), count, b.add(run, run), {}, [&](Value begin, ValueRange) {
    Value middle = b.min(b.add(begin, run), count), end = b.min(b.add(middle, run), count);
    auto head = [&](Value place, Value limit) {
      Value hasEnded = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, place, limit);
      return arith::OrIOp::create(b, get(from, place),
                                  b.mul(arith::ExtUIOp::create(b, type, hasEnded), none));
    };
    b.loop(begin, end, b.index(1), begin, [&](Value place, ValueRange left) {
      Value x = head(left[0], middle), y = head(b.sub(b.add(middle, place), left[0]), end);
      set(to, place, arith::MinUIOp::create(b, x, y));
      return CodeBuilder::Values{
          b.add(left[0], arith::IndexCastUIOp::create(b, b.getIndexType(), b.isBelow(x, y)))};
    });
    return CodeBuilder::Values();
  });
}

/// A key finds its place among those of the neighboring run by bisection, so no thread needs
/// another within a round.
void SortKeys::placeKey(Value from, Value count, Value round, Value place) const {
  Value run = b.shiftUp(b.index(1), round), key = get(from, place), rank = b.lowBits(place, round);
  Value neighbor = b.min(b.createOrFold<arith::XOrIOp>(b.sub(place, rank), run), count);
  rank = b.add(rank, countBelow(key, b.add(from, neighbor), b.min(run, b.sub(count, neighbor))));
  set(otherHalf(from), b.add(b.sub(place, b.lowBits(place, b.add(round, b.index(1)))), rank), key);
}

} // namespace rf
