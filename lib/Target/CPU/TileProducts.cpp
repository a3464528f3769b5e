//===- TileProducts.cpp - Calls the register kernels for linalg ops -------===//
#include "RegisterKernels.h"
#include "rf/Conversion/CodeBuilder.h"
#include "rf/IR/Precision.h"
#include "rf/Target/CPU/Passes.h"
#include "rf/Target/Lowering.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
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
      if (hasRegisterKernel(op))
        ops.push_back(op);
    });
    DenseSet<Kind> withSteps;
    for (linalg::LinalgOp op : ops)
      if (!asRows(op->getOperand(0), getElementTypeOrSelf(op->getOperand(0))))
        withSteps.insert(kindOf(op));
    DenseMap<Kind, func::FuncOp> functions;
    for (linalg::LinalgOp op : ops) {
      CodeBuilder b(op.getLoc(), op);
      Kind kind = kindOf(op);
      SmallVector<Value> arguments = takeArguments(b, op, kind.second);
      func::FuncOp &function = functions[kind];
      auto inputs = llvm::to_vector(ValueRange(arguments).getTypes());
      if (!function)
        function = kind.first ? defineMultiply(symbols, chooseArithmetic(kind), inputs,
                                               withSteps.contains(kind))
                              : defineTranspose(symbols, registerOf(kind.second), inputs);
      func::CallOp::create(b, function, arguments);
      op.erase();
    }
  }

  /// The element types of the sums, which a transpose lacks, and of the operands.
  using Kind = std::pair<Type, Type>;

  static Kind kindOf(Operation *op) {
    return {isa<linalg::TransposeOp>(op) ? Type() : getElementTypeOrSelf(op->getOperand(2)),
            getElementTypeOrSelf(op->getOperand(0))};
  }

  static bool hasRegisterKernel(Operation *op) {
    Type element = getElementTypeOrSelf(op->getOperand(0));
    bool isFloat = element.isF32() || element.isF64(), isWords = isProductOfWords(op);
    auto matmul = dyn_cast<linalg::MatmulOp>(op);
    auto transpose = dyn_cast<linalg::TransposeOp>(op);
    return (isWords || (matmul && !matmul.hasUserDefinedMaps() && isFloat) ||
            (transpose && transpose.getPermutation() == ArrayRef<int64_t>{1, 0} &&
             (isFloat || element.isInteger(32)))) &&
           llvm::all_of(op->getOpOperands(), [&](OpOperand &use) {
             return asRows(use.get(), isWords ? getElementTypeOrSelf(use.get()) : element,
                           !transpose && use.getOperandNumber() == 0);
           });
  }

  VectorType registerOf(Type element) const {
    return VectorType::get({vectorBits / element.getIntOrFloatBitWidth()}, element);
  }

  Arithmetic chooseArithmetic(Kind kind) {
    bool isBF16 = kind.first.isF32();
    Arithmetic arithmetic{registerOf(kind.second), registerOf(kind.first),
                          isBF16 ? hasBF16 : hasVNNI};
    if (arithmetic.splitsWords() && arithmetic.getName() == nameOf(precisionOf(getOperation())))
      emitRemark(getOperation().getLoc())
          << "the processor lacks " << (isBF16 ? "AVX-512 BF16" : "VNNI") << ", so "
          << arithmetic.getName()
          << " will not be faster than f32, unless reading the weights takes most of the time";
    return arithmetic;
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
    if (!isa<linalg::TransposeOp>(op))
      arguments.push_back(valueOf(b, views.back().getMixedSizes().back()));
    arguments.push_back(valueOf(b, first.back()));
    if (isa<linalg::TransposeOp>(op))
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
    if (!fill || fill.output() != target ||
        !(matchPattern(fill.value(), m_PosZeroFloat()) || matchPattern(fill.value(), m_Zero())))
      return b.boolean(false);
    fill.erase();
    return branch ? branch.getCondition() : b.boolean(true);
  }
};

} // namespace
} // namespace rf
