//===- TensorCores.cpp - A product of words on the warps of a block -------===//
//
// One `mma.sync` multiplies 16 rows by 8 columns over 8 words. Its 32 threads are 8 groups of 4:
// a group has a row and the one 8 below it, or a column, and a member has every fourth word of
// those.
//
//===----------------------------------------------------------------------===//
#include "MatrixOperand.h"
#include "Threads.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace rf {
namespace {
using Values = CodeBuilder::Values;

constexpr int64_t kGroups = 8, kMembers = 4;
/// The instructions that share their rows, side by side.
constexpr int64_t kAcross = 4;
constexpr int64_t kSumsPerInstruction = 4;

class WarpMultiplier {
public:
  WarpMultiplier(CodeBuilder &b, linalg::LinalgOp op)
      : b(b), lhs(b, op->getOperand(0)), rhs(b, op->getOperand(1)), sums(b, op->getOperand(2)) {}

  void emit(Threads &threads, Value start) {
    Value lanes = b.index(kGroups * kMembers), warp = b.div(threads.index, lanes);
    Value lane = b.sub(threads.index, b.mul(warp, lanes));
    group = b.div(lane, b.index(kMembers));
    member = b.sub(lane, b.mul(group, b.index(kMembers)));
    Value height = b.index(2 * kGroups), width = b.index(kAcross * kGroups);
    Value across = b.ceilDiv(sums.columns, width);
    Value tiles = b.mul(b.ceilDiv(sums.rows, height), across);
    b.loop(warp, tiles, b.div(threads.count, lanes), {}, [&](Value tile, ValueRange) {
      Value down = b.div(tile, across);
      top = b.mul(down, height);
      left = b.mul(b.sub(tile, b.mul(down, across)), width);
      emitTile(start);
      return Values();
    });
  }

private:
  Value elementOf(const MatrixOperand &matrix, Value row, Value column) {
    row = clampBelow(b, row, matrix.rows);
    column = clampBelow(b, column, matrix.columns);
    if (matrix.isTransposed)
      std::swap(row, column);
    return memref::LoadOp::create(b, matrix.memory, matrix.address(b, row, column));
  }

  Value rowOf(int64_t half) { return b.add(b.add(top, group), b.index(half * kGroups)); }

  /// The row and the column of one of the thread's sums.
  std::pair<Value, Value> placeOf(int64_t sum) {
    Value first = b.add(left, b.mul(member, b.index(2)));
    return {rowOf(sum % kSumsPerInstruction / 2),
            b.add(first, b.index((sum / kSumsPerInstruction * kGroups) + (sum % 2)))};
  }

  void emitTile(Value start) {
    Values totals = llvm::map_to_vector(llvm::seq(kAcross * kSumsPerInstruction), [&](int64_t i) {
      auto [row, column] = placeOf(i);
      return start ? start : elementOf(sums, row, column);
    });
    totals = b.loop(b.index(0), lhs.columns, b.index(2 * kMembers), totals,
                    [&](Value at, ValueRange old) { return addWords(at, old); });
    for (auto [i, total] : llvm::enumerate(totals)) {
      auto [row, column] = placeOf(i);
      sums.storeIfInside(b, total, row, column);
    }
  }

  Values addWords(Value at, ValueRange old) {
    Value first = b.add(at, member), zero = arith::ConstantIntOp::create(b, 0, 32);
    std::array words{first, b.add(first, b.index(kMembers))};
    auto orZero = [&](Value word, Value element) {
      return b.select(b.isBelow(word, lhs.columns), element, zero);
    };
    Values rows, totals;
    for (Value word : words)
      for (int64_t half : {0, 1})
        rows.push_back(orZero(word, elementOf(lhs, rowOf(half), word)));
    for (int64_t i : llvm::seq(kAcross)) {
      Values operands = rows;
      Value column = b.add(b.add(left, group), b.index(i * kGroups));
      for (Value word : words)
        operands.push_back(orZero(word, elementOf(rhs, word, column)));
      ValueRange before = old.slice(i * kSumsPerInstruction, kSumsPerInstruction);
      llvm::append_range(operands, before);
      StringRef name = before[0].getType().isF32() ? "llvm.nvvm.mma.m16n8k16.row.col.bf16"
                                                   : "llvm.nvvm.mma.m16n8k32.row.col.u8.s8";
      auto type =
          LLVM::LLVMStructType::getLiteral(b.getContext(), llvm::to_vector(before.getTypes()));
      Value after =
          LLVM::CallIntrinsicOp::create(b, type, b.getStringAttr(name), operands).getResult(0);
      for (int64_t j : llvm::seq(kSumsPerInstruction))
        totals.push_back(LLVM::ExtractValueOp::create(b, after, j));
    }
    return totals;
  }

  CodeBuilder &b;
  MatrixOperand lhs, rhs, sums;
  /// The thread's place in its warp, and the corner of the warp's tile.
  Value group, member, top, left;
};
} // namespace

void multiplyOnTensorCores(CodeBuilder &b, linalg::LinalgOp op, Value start, Threads &threads) {
  WarpMultiplier(b, op).emit(threads, start);
}

} // namespace rf
