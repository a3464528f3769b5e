//===- CumsumEmitter.cpp - A running sum per position of the other dims ---===//
//
// On a GPU, each thread first sums a chunk of the row, and then runs through it again from the sum
// of the chunks before.
//
//===----------------------------------------------------------------------===//
#include "Emitters.h"
#include "Scalars.h"
#include "rf/IR/DTypes.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace rf {
namespace {

class CumsumEmitter {
public:
  CumsumEmitter(CodeBuilder &b, const Storage &storage, CumsumOp op)
      : b(b), storage(storage), op(op), over(toDims(op.getOver())[0]), element(elementTypeOf(op)),
        sumType(isFloat(element) ? b.getF64Type() : element) {}

  void emit() {
    constexpr int64_t kWorkPerElement = 4;
    Dims kept = subtract(dimsOf(op), over);
    Value work = b.mul(storage.extent(b, over), b.index(kWorkPerElement));
    b.parallel(storage.extents(b, kept), work, [&](ValueRange task) {
      for (auto [dim, position] : llvm::zip_equal(kept, task))
        row[dim] = {position, {}};
      Value length = storage.bound(b, over, dimsOf(op), cornerOf(row));
      if (storage.isOnGPU)
        emitChunks(length);
      else
        sum(b.index(0), length, zero(), /*stores=*/true);
    });
  }

private:
  Value zero() { return emitConstant(b, b.getZeroAttr(sumType)); }
  Value add(Value lhs, Value rhs) { return emitReduction(b, ReduceMode::Sum, lhs, rhs); }

  Value isValid(const Box &at) {
    Value valid = arith::ConstantIntOp::create(b, 1, 1);
    for (DimAttr dim : subtract(raggedIn(dimsOf(op)), over))
      valid = b.createOrFold<arith::AndIOp>(
          valid, b.isBelow(at.at(dim).begin, storage.bound(b, dim, dimsOf(op), cornerOf(at))));
    return valid;
  }

  /// Adds the valid elements in a range of the row to `start`.
  Value sum(Value begin, Value end, Value start, bool stores) {
    auto step = [&](Value position, ValueRange before) {
      Box at = row;
      at[over] = {position, {}};
      auto addElement = [&]() -> CodeBuilder::Values {
        Value stored = storage.tensors.at(op.getSource()).load(b, cornerOf(at));
        Value total =
            add(before[0], emitConversion(b, fromStorage(b, stored, element), element, sumType));
        if (stores)
          storage.tensors.at(op).store(
              b, toStorage(b, emitConversion(b, total, sumType, element), element), cornerOf(at));
        return {total};
      };
      return b.choose(isValid(at), addElement, before);
    };
    return b.loop(begin, end, b.index(1), start, step).front();
  }

  void emitChunks(Value length) {
    constexpr int64_t kMostChunks = 128, kLeastSize = 16;
    Value size = b.max(b.ceilDiv(length, b.index(kMostChunks)), b.index(kLeastSize));
    Value chunks = b.ceilDiv(length, size);
    Value sums = memref::AllocOp::create(b, MemRefType::get({kMostChunks}, registerType(sumType)));
    auto sumChunk = [&](Value chunk, Value start, bool stores) {
      Value begin = b.mul(chunk, size);
      return sum(begin, b.min(b.add(begin, size), length), start, stores);
    };
    b.spread(chunks, [&](Value chunk) {
      memref::StoreOp::create(b, sumChunk(chunk, zero(), /*stores=*/false), sums, chunk);
    });
    b.spread(chunks, [&](Value chunk) {
      auto addChunk = [&](Value earlier, ValueRange before) -> CodeBuilder::Values {
        return {add(before[0], memref::LoadOp::create(b, sums, earlier))};
      };
      sumChunk(chunk, b.loop(b.index(0), chunk, b.index(1), zero(), addChunk).front(),
               /*stores=*/true);
    });
    memref::DeallocOp::create(b, sums);
  }

  CodeBuilder &b;
  const Storage &storage;
  CumsumOp op;
  DimAttr over;
  Type element, sumType;
  /// The task's position along the other dims.
  Box row;
};
} // namespace

void emitCumsum(CodeBuilder &b, const Storage &storage, CumsumOp op) {
  CumsumEmitter(b, storage, op).emit();
}

} // namespace rf
