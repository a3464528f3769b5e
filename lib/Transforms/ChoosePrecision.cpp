//===- ChoosePrecision.cpp - Rounds or quantizes the operands of products -===//
//
// In int8, a row of activations is `step * (q - zero)` with q from 0 to 255, and a channel of
// weights is `scale * w` with w from -127 to 127. VNNI multiplies just these two types, and the
// zero costs one term per result: sum((q - zero) * w) = sum(q * w) - zero * sum(w).
//
//===----------------------------------------------------------------------===//
#include "rf/Analysis/Narrowing.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/ProgramPass.h"
#include "rf/Transforms/Passes.h"
#include "rf/Transforms/TensorBuilder.h"

namespace rf {
#define GEN_PASS_DEF_CHOOSEPRECISION
#include "rf/TransformsPasses.h.inc"

namespace {

/// What it makes of a tensor is in the block of that, and so stays out of later loops.
class OperandNarrower {
public:
  explicit OperandNarrower(func::FuncOp function) : b(function) {}

  void round(OpOperand &use) { use.set(round(use.get())); }

  void quantize(MatmulOp op, unsigned weightSide) {
    Dims over = toDims(op.getOver());
    auto once = [&](Value tensor, Quantized (OperandNarrower::*build)(Value, DimsRef),
                    auto &known) {
      auto [entry, isNew] = known.try_emplace({tensor, op.getOver()});
      if (isNew) {
        // As late as can be, so that loading holds few weights in f32 at once.
        b.setInsertionPoint(tensor.getParentBlock()->findAncestorOpInBlock(*op));
        b.setLoc(op.getLoc());
        entry->second = std::invoke(build, this, tensor, over);
      }
      return entry->second;
    };
    Quantized rows = once(op.getOperand(1 - weightSide), &OperandNarrower::quantizeRows, knownRows);
    Quantized weights =
        once(op.getOperand(weightSide), &OperandNarrower::quantizeWeights, knownWeights);
    b.moveTo(op);
    Value sums = MatmulOp::create(b, TensorType::get(dimsOf(op), b.getI32Type()), rows.integers,
                                  weights.integers, op.getOver());
    sums = b.sub(b.cast(sums, b.getF32Type()), b.mul(rows.offset, weights.offset));
    b.replace(op, b.mul(b.mul(sums, weights.scale), rows.scale));
  }

private:
  struct Quantized {
    /// `offset` is the zero of a row, or the sum of a channel's integers.
    Value integers, scale, offset;
  };

  /// Views come after the cast, so that what they read is stored in bf16.
  Value round(Value tensor) {
    SmallVector<Operation *> views;
    for (; !rounded.contains(tensor) &&
           isa_and_nonnull<TransposeOp, ExpandDimsOp, GatherOp>(tensor.getDefiningOp());
         tensor = views.back()->getOperand(0))
      views.push_back(tensor.getDefiningOp());
    Type narrow = b.getBF16Type();
    Value result = rounded.lookup(tensor);
    if (auto cast = tensor.getDefiningOp<CastOp>(); cast &&
                                                    elementTypeOf(cast.getSource()) == narrow &&
                                                    dimsOf(cast.getSource()) == dimsOf(tensor))
      result = cast.getSource();
    if (!result) {
      b.setInsertionPointAfterValue(tensor);
      b.setLoc(tensor.getLoc());
      result = rounded[tensor] = b.cast(tensor, narrow);
    }
    for (Operation *view : llvm::reverse(views)) {
      b.setInsertionPointAfter(view);
      Operation *copy = b.clone(*view);
      copy->setOperand(0, result);
      result = rounded[view->getResult(0)] = copy->getResult(0);
      result.setType(TensorType::get(dimsOf(result), narrow));
    }
    return result;
  }

  /// The windows of a convolution overlap, so the channels of each frame are reduced first.
  Value findExtreme(ReduceMode mode, Value rows, DimsRef over) {
    GatherOp windows = findGather(rows);
    if (!isWindows(rows) || !isSubset(subtract(dimsOf(rows), over), dimsOf(windows)))
      return b.reduce(mode, rows, over);
    Renamed renamed(rows);
    Dims all = llvm::map_to_vector(over, [&](DimAttr dim) { return renamed.toSource(dim); });
    Dims along = toDims(windows.getAlong());
    Dims channels = subtract(subtract(intersect(all, dimsOf(windows.getSource())), along),
                             uniteDims(windows.getIndices()));
    if (channels.empty() || channels.size() == all.size() ||
        !isSameSet(subtract(dimsOf(rows), over), subtract(dimsOf(windows), all)) ||
        !intersect(channels, withAncestors(subtract(dimsOf(windows.getSource()), channels)))
             .empty())
      return b.reduce(mode, rows, over);
    Value frames = b.reduce(mode, windows.getSource(), channels);
    return b.reduce(mode, b.gather(frames, windows.getIndices(), along, windows.getBounds()),
                    subtract(all, channels));
  }

  /// Keeps NaN, and lifts 0 to what can be divided by.
  Value atLeastNormal(Value scale) {
    return b.apply(ElementwiseKind::Maximum,
                   {scale, b.like(scale, std::numeric_limits<float>::min())});
  }

  /// The range includes 0, which is thus exact. Its 254 steps leave room for two roundings.
  Quantized quantizeRows(Value rows, DimsRef over) {
    using enum ElementwiseKind;
    Value above = b.apply(Relu, findExtreme(ReduceMode::Max, rows, over));
    Value below = b.apply(Relu, b.apply(Neg, findExtreme(ReduceMode::Min, rows, over)));
    Value share = b.like(rows, 1.0 / 254);
    Value step = atLeastNormal(b.add(b.mul(above, share), b.mul(below, share)));
    Value inverse = b.apply(Reciprocal, step), zero = b.apply(Round, b.mul(below, inverse));
    Value shifted = b.add(b.apply(Round, b.mul(rows, inverse)), zero);
    return {b.cast(shifted, b.getIntegerType(8, /*isSigned=*/false)), step, zero};
  }

  Quantized quantizeWeights(Value weights, DimsRef over) {
    Value largest = b.reduce(ReduceMode::Max, b.apply(ElementwiseKind::Abs, weights), over);
    Value scale = atLeastNormal(b.div(largest, b.like(weights, kLargestInt8Weight)));
    Value steps = b.apply(ElementwiseKind::Round, b.div(weights, scale));
    return {b.cast(steps, b.getI8Type()), scale, b.reduce(ReduceMode::Sum, steps, over)};
  }

  TensorBuilder b;
  DenseMap<Value, Value> rounded;
  DenseMap<std::pair<Value, ArrayAttr>, Quantized> knownRows, knownWeights;
};

struct ChoosePrecision final : ProgramPass<impl::ChoosePrecisionBase<ChoosePrecision>> {
  void runOnProgram(func::FuncOp function) override {
    if (!narrowsOperands(precisionOf(function)))
      return;
    Narrowing narrowing(function);
    auto attentions = llvm::filter_to_vector(opsOf<AttentionOp>(function), [&](AttentionOp op) {
      return narrowing.narrows(op) && !hasNarrowOperands(op);
    });
    auto matmuls = llvm::map_to_vector(opsOf<MatmulOp>(function), [&](MatmulOp op) {
      return std::pair(op, narrowing.choose(op));
    });
    OperandNarrower narrower(function);
    for (auto [op, choice] : matmuls)
      if (choice.precision == Precision::Int8)
        narrower.quantize(op, choice.weights);
      else if (choice.precision == Precision::BF16)
        for (OpOperand &use : op->getOpOperands())
          narrower.round(use);
    for (AttentionOp op : attentions)
      narrower.round(op.getValuesMutable());
    eraseDeadOps(function);
  }
};

} // namespace
} // namespace rf
