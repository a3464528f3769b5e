//===- Products.cpp - A linalg.matmul on the threads of a block -----------===//
//
// Each thread holds the sums of up to 4 rows by 4 columns in registers, and takes 4 steps of the
// depth at a time, so that 8 loads of 16 bytes feed 64 multiply-adds. Each sum is added up in the
// order of the depth, whichever thread has it.
//
//===----------------------------------------------------------------------===//
#include "MatrixOperand.h"
#include "Threads.h"
#include "rf/Target/Lowering.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace rf {
namespace {
using Values = CodeBuilder::Values;

class Multiplier {
public:
  Multiplier(CodeBuilder &b, linalg::LinalgOp op, function_ref<bool(Value)> isInScratch)
      : b(b), lhs(b, op->getOperand(0), isInScratch), rhs(b, op->getOperand(1), isInScratch),
        sums(b, op->getOperand(2), isInScratch) {
    // As many rows as leave each thread of a full block some work.
    auto room = cast<MemRefType>(sums.memory.getType());
    if (room.hasStaticShape())
      height = std::clamp<int64_t>(room.getNumElements() / (kThreadsForProducts * kSide), 1, kSide);
  }

  void emit(Threads &threads, Value start) {
    Value across = b.ceilDiv(sums.columns, b.index(kSide));
    Value tiles = b.mul(b.ceilDiv(sums.rows, b.index(height)), across);
    b.loop(threads.index, tiles, threads.count, {}, [&](Value tile, ValueRange) {
      Value down = b.div(tile, across), group = b.sub(tile, b.mul(down, across));
      for (int64_t i = 0; i < height; ++i)
        rows.push_back(b.add(b.mul(down, b.index(height)), b.index(i)));
      // Either way, neighboring threads read from different banks.
      for (int64_t j = 0; j < kSide; ++j)
        columns.push_back(rhs.isTransposed ? b.add(group, b.mul(across, b.index(j)))
                                           : b.add(b.mul(group, b.index(kSide)), b.index(j)));
      emitTile(start);
      return Values();
    });
  }

private:
  void emitTile(Value start) {
    Values totals;
    for (Value row : rows)
      for (Value column : columns)
        totals.push_back(
            start ? start
                  : sums.load(b, clampBelow(b, row, sums.rows), column, 1, sums.columns).front());
    Value depth = lhs.columns, side = b.index(kSide), even = b.mul(b.div(depth, side), side);
    totals = b.loop(b.index(0), even, side, totals,
                    [&](Value at, ValueRange old) { return addSteps(at, kSide, old); });
    totals = b.loop(even, depth, b.index(1), totals,
                    [&](Value at, ValueRange old) { return addSteps(at, 1, old); });
    for (auto [i, total] : llvm::enumerate(totals)) {
      Value row = rows[i / kSide], column = columns[i % kSide];
      sums.storeIfInside(b, total, row, column);
    }
  }

  Values addSteps(Value at, int64_t steps, Values totals) {
    Value depth = lhs.columns;
    SmallVector<Values> right;
    if (rhs.isTransposed)
      for (Value column : columns)
        right.push_back(rhs.load(b, clampBelow(b, column, sums.columns), at, steps, depth));
    else
      for (int64_t k = 0; k < steps; ++k)
        right.push_back(rhs.load(b, b.add(at, b.index(k)), columns.front(), kSide, sums.columns));
    for (auto [i, row] : llvm::enumerate(rows))
      for (auto [k, left] :
           llvm::enumerate(lhs.load(b, clampBelow(b, row, sums.rows), at, steps, depth)))
        for (int64_t j = 0; j < kSide; ++j) {
          Value &total = totals[(i * kSide) + j];
          total = LLVM::FMAOp::create(b, left, rhs.isTransposed ? right[j][k] : right[k][j], total);
        }
    return totals;
  }

  CodeBuilder &b;
  MatrixOperand lhs, rhs, sums;
  int64_t height = 1;
  /// Those of a thread's tile.
  Values rows, columns;
};
} // namespace

bool isTiledProduct(Operation *op) {
  auto matmul = dyn_cast_or_null<linalg::MatmulOp>(op);
  if (matmul ? matmul.hasUserDefinedMaps() ||
                   !isa<Float32Type, Float64Type>(getElementTypeOrSelf(op->getOperand(0)))
             : !isProductOfWords(op))
    return false;
  return llvm::all_of(op->getOpOperands(), [&](OpOperand &operand) {
    auto view = operand.get().getDefiningOp<memref::ReinterpretCastOp>();
    auto flat = view ? dyn_cast<MemRefType>(view.getSource().getType()) : MemRefType();
    return flat && flat.getRank() == 1 && flat.getLayout().isIdentity() &&
           (!matmul || flat.getElementType() == getElementTypeOrSelf(op->getOperand(0))) &&
           (isOneInteger(view.getMixedStrides().back()) ||
            (operand.getOperandNumber() == 1 && isOneInteger(view.getMixedStrides().front())));
  });
}

void multiplyInTiles(CodeBuilder &b, linalg::LinalgOp op, Value start, Threads &threads,
                     function_ref<bool(Value)> isInScratch) {
  if (isProductOfWords(op))
    multiplyOnTensorCores(b, op, start, threads);
  else
    Multiplier(b, op, isInScratch).emit(threads, start);
}

} // namespace rf
