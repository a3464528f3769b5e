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

/// The operand as a view of flat memory in rows, or with `mayBeTransposed` in columns, or null.
memref::ReinterpretCastOp asRows(Value operand, Type element, bool mayBeTransposed = false) {
  auto view = operand.getDefiningOp<memref::ReinterpretCastOp>();
  auto source = view ? dyn_cast<MemRefType>(view.getSource().getType()) : MemRefType();
  bool isRows = source && source.getRank() == 1 && source.getLayout().isIdentity() &&
                !source.getMemorySpace() && source.getElementType() == element &&
                view.getType().getRank() == 2 &&
                (isOneInteger(view.getMixedStrides().back()) ||
                 (mayBeTransposed && isOneInteger(view.getMixedStrides().front())));
  return isRows ? view : memref::ReinterpretCastOp();
}

Value valueOf(CodeBuilder &b, OpFoldResult number) {
  return getValueOrCreateConstantIndexOp(b, b.getLoc(), number);
}

/// The three arguments that stand for a matrix.
Values takeApart(CodeBuilder &b, memref::ReinterpretCastOp view) {
  auto flat = MemRefType::get({ShapedType::kDynamic}, view.getType().getElementType());
  return {b.createOrFold<memref::CastOp>(flat, view.getSource()),
          valueOf(b, view.getMixedOffsets().front()), valueOf(b, view.getMixedStrides().front())};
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
          llvm::all_of(op->getOpOperands(), [&](OpOperand &use) {
            return asRows(use.get(), element, matmul && use.getOperandNumber() == 0);
          }))
        ops.push_back(op);
    });
    bool hasSteps = llvm::any_of(ops, [](linalg::LinalgOp op) {
      return !asRows(op->getOperand(0), getElementTypeOrSelf(op->getOperand(0)));
    });
    DenseMap<std::pair<OperationName, Type>, func::FuncOp> functions;
    for (linalg::LinalgOp op : ops) {
      CodeBuilder b(op.getLoc(), op);
      Type element = getElementTypeOrSelf(op->getOperand(0));
      SmallVector<Value> arguments = takeArguments(b, op, element);
      func::FuncOp &function = functions[{op->getName(), element}];
      auto vector = VectorType::get({vectorBits / element.getIntOrFloatBitWidth()}, element);
      auto inputs = llvm::to_vector(ValueRange(arguments).getTypes());
      if (!function)
        function = isa<linalg::MatmulOp>(op) ? defineMultiply(symbols, vector, inputs, hasSteps)
                                             : defineTranspose(symbols, vector, inputs);
      func::CallOp::create(b, function, arguments);
      op.erase();
    }
  }

  static SmallVector<Value> takeArguments(CodeBuilder &b, Operation *op, Type element) {
    auto views = llvm::map_to_vector(op->getOperands(), [](Value operand) {
      return operand.getDefiningOp<memref::ReinterpretCastOp>();
    });
    SmallVector<Value> arguments;
    for (memref::ReinterpretCastOp view : views)
      arguments.append(takeApart(b, view));
    SmallVector<OpFoldResult> first = views.front().getMixedSizes();
    arguments.push_back(valueOf(b, first.front()));
    if (isa<linalg::MatmulOp>(op))
      arguments.push_back(valueOf(b, views.back().getMixedSizes().back()));
    arguments.push_back(valueOf(b, first.back()));
    if (!isa<linalg::MatmulOp>(op))
      return arguments;
    // Without a hint, the right side fetches itself.
    Values ahead{arguments[3], arguments[4], b.index(0), b.index(0), b.index(0)};
    takeHint(b, op, element, ahead);
    arguments.push_back(takeClearing(b, op, views.back()));
    arguments.push_back(valueOf(b, views.front().getMixedStrides().back()));
    arguments.append(ahead);
    return arguments;
  }

  /// Erases the prefetch right before `op`, if there is one, and puts what it names into `ahead`.
  static void takeHint(CodeBuilder &b, Operation *op, Type element, Values &ahead) {
    auto hint = dyn_cast_or_null<memref::PrefetchOp>(findPreviousEffect(op));
    if (!hint)
      return;
    if (memref::ReinterpretCastOp view = asRows(hint.getMemref(), element)) {
      ahead = takeApart(b, view);
      for (OpFoldResult size : view.getMixedSizes())
        ahead.push_back(valueOf(b, size));
    } else if (hint.getMemRefType() == ahead.front().getType()) {
      ahead[0] = hint.getMemref();
      ahead[1] = hint.getIndices().front();
    } else {
      return;
    }
    hint.erase();
  }

  static Operation *findPreviousEffect(Operation *op) {
    do
      op = op->getPrevNode();
    while (op && isMemoryEffectFree(op));
    return op;
  }

  /// Erases the op that fills `target` with 0 right before `op`, if there is one, perhaps as the
  /// last effect of a branch. Gives the condition under which it ran.
  static Value takeClearing(CodeBuilder &b, Operation *op, Value target) {
    Operation *before = findPreviousEffect(op);
    auto branch = dyn_cast_or_null<scf::IfOp>(before);
    if (branch && !branch.elseBlock())
      before = findPreviousEffect(branch.thenYield());
    auto fill = dyn_cast_or_null<linalg::FillOp>(before);
    if (!fill || fill.output() != target || !matchPattern(fill.value(), m_PosZeroFloat()))
      return b.boolean(false);
    fill.erase();
    return branch ? branch.getCondition() : b.boolean(true);
  }
};

} // namespace
} // namespace rf
