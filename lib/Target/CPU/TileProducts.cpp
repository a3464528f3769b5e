//===- TileProducts.cpp - Calls the register kernels for linalg ops -------===//
#include "RegisterKernels.h"
#include "rf/Conversion/CodeBuilder.h"
#include "rf/Target/CPU/Passes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace rf {
#define GEN_PASS_DEF_CPUTILEPRODUCTS
#include "rf/CPUPasses.h.inc"

namespace {

using namespace mlir;
using Values = CodeBuilder::Values;

/// The operand as a row-major view of flat memory, or null.
memref::ReinterpretCastOp asRows(Value operand, Type element) {
  auto view = operand.getDefiningOp<memref::ReinterpretCastOp>();
  auto source = view ? dyn_cast<MemRefType>(view.getSource().getType()) : MemRefType();
  bool isRows = source && source.getRank() == 1 && source.getLayout().isIdentity() &&
                !source.getMemorySpace() && source.getElementType() == element &&
                view.getType().getRank() == 2 && isOneInteger(view.getMixedStrides().back());
  return isRows ? view : memref::ReinterpretCastOp();
}

struct CPUTileProducts final : impl::CPUTileProductsBase<CPUTileProducts> {
  using Base::Base;

  void runOnOperation() override {
    if (!llvm::isPowerOf2_32(vectorBits) || vectorBits < 128 || vectorBits > 512) {
      getOperation().emitError("vector-bits must be 128, 256 or 512");
      return signalPassFailure();
    }
    SymbolTable symbols(getOperation());
    SmallVector<linalg::LinalgOp> ops;
    getOperation().walk([&](linalg::LinalgOp op) {
      auto matmul = dyn_cast<linalg::MatmulOp>(*op);
      auto transpose = dyn_cast<linalg::TransposeOp>(*op);
      Type element = getElementTypeOrSelf(op->getOperand(0));
      if (((matmul && !matmul.hasUserDefinedMaps()) ||
           (transpose && transpose.getPermutation() == ArrayRef<int64_t>{1, 0})) &&
          (element.isF32() || element.isF64()) &&
          llvm::all_of(op->getOperands(), [&](Value view) { return asRows(view, element); }))
        ops.push_back(op);
    });
    DenseMap<std::pair<OperationName, Type>, func::FuncOp> functions;
    for (linalg::LinalgOp op : ops) {
      CodeBuilder b(op.getLoc(), op);
      Type element = getElementTypeOrSelf(op->getOperand(0));
      SmallVector<Value> arguments = takeArguments(b, op, element);
      func::FuncOp &function = functions[{op->getName(), element}];
      if (!function)
        function = (isa<linalg::MatmulOp>(op) ? defineMultiply : defineTranspose)(
            symbols, VectorType::get({vectorBits / element.getIntOrFloatBitWidth()}, element),
            ValueRange(arguments).getTypes());
      func::CallOp::create(b, function, arguments);
      op.erase();
    }
  }

  static SmallVector<Value> takeArguments(CodeBuilder &b, Operation *op, Type element) {
    auto valueOf = [&](OpFoldResult number) {
      return getValueOrCreateConstantIndexOp(b, b.getLoc(), number);
    };
    SmallVector<Value> arguments;
    for (Value operand : op->getOperands()) {
      memref::ReinterpretCastOp view = asRows(operand, element);
      arguments.append(
          {b.createOrFold<memref::CastOp>(MemRefType::get({ShapedType::kDynamic}, element),
                                          view.getSource()),
           valueOf(view.getMixedOffsets().front()), valueOf(view.getMixedStrides().front())});
    }
    Value target = op->getOperands().back();
    SmallVector<OpFoldResult> first = asRows(op->getOperand(0), element).getMixedSizes();
    arguments.push_back(valueOf(first.front()));
    if (isa<linalg::MatmulOp>(op))
      arguments.push_back(valueOf(asRows(target, element).getMixedSizes().back()));
    arguments.push_back(valueOf(first.back()));
    if (!isa<linalg::MatmulOp>(op))
      return arguments;
    // Without a hint, the right side fetches itself.
    Values ahead{arguments[3], arguments[4]};
    if (auto hint = dyn_cast_or_null<memref::PrefetchOp>(findPreviousEffect(op));
        hint && hint.getMemRefType() == ahead.front().getType()) {
      ahead = {hint.getMemref(), hint.getIndices().front()};
      hint.erase();
    }
    arguments.push_back(arith::ConstantIntOp::create(b, takeClearing(op, target) ? 1 : 0, 1));
    arguments.append(ahead);
    return arguments;
  }

  static Operation *findPreviousEffect(Operation *op) {
    do
      op = op->getPrevNode();
    while (op && isMemoryEffectFree(op));
    return op;
  }

  /// Erases the op that fills `target` with 0 right before `op`, if there is one.
  static bool takeClearing(Operation *op, Value target) {
    auto fill = dyn_cast_or_null<linalg::FillOp>(findPreviousEffect(op));
    if (!fill || fill.output() != target || !matchPattern(fill.value(), m_PosZeroFloat()))
      return false;
    fill.erase();
    return true;
  }
};

} // namespace
} // namespace rf
