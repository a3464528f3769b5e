#include "Random.h"
#include "rf/Analysis/Loops.h"
#include "rf/Analysis/Products.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/Precision.h"
#include "rf/IR/ProgramPass.h"
#include "rf/Transforms/Passes.h"
#include "rf/Transforms/ViewBuilder.h"

namespace rf {
#define GEN_PASS_DEF_DECOMPOSE
#include "rf/TransformsPasses.h.inc"

namespace {
using enum ReduceMode;
using Kind = ElementwiseKind;

class Decomposer {
public:
  explicit Decomposer(func::FuncOp function) : b(function) {}

  LogicalResult decompose(Operation *op) {
    if (isExpandedToViews(op))
      return op->emitOpError("is not a gather yet; run --rf-expand-views first");
    if (auto gather = dyn_cast<GatherOp>(op);
        gather ? gather.getBounds() == GatherBounds::Unmasked
               : op->hasAttr("unmasked") && !isa<NumElementsOp>(op))
      return op->emitOpError("reads padding; run --rf-resolve-padding first");
    if (auto scatter = dyn_cast<ScatterOp>(op); scatter && !scatter.getUnchecked())
      return op->emitOpError("checks its indices; run --rf-insert-checks first");
    b.moveTo(op);
    TypeSwitch<Operation *>(op)
        .Case<NumElementsOp, MaskedFractionOp, ReduceOp, MomentsOp, SoftmaxOp, MatmulOp,
              AttentionOp, ScatterOp, AppendOp, RandomOp>([&](auto op) { rewrite(op); });
    return success();
  }

private:
  /// The tensor in a type that kernels reduce: i32, i64, f32 or f64.
  Value widen(Value tensor) {
    Type type = elementTypeOf(tensor);
    bool isNarrowInteger = !isFloat(type) && type.getIntOrFloatBitWidth() < 32;
    return b.cast(tensor, isNarrowInteger ? b.getI32Type() : computeType(type));
  }

  Value toFloat(Value tensor) {
    return isFloat(elementTypeOf(tensor)) ? widen(tensor) : b.cast(tensor, b.getF32Type());
  }

  Value count(Value tensor, DimsRef over) {
    return b.cast(b.countValid(dimsOf(tensor), over), elementTypeOf(tensor));
  }

  Value logSumExp(Value x, DimsRef over) {
    Value highest = b.reduce(Max, x, over);
    Value sum = b.reduce(Sum, b.apply(Kind::ExpNonpositive, b.sub(x, highest)), over);
    // With an infinite maximum the differences are NaN, and the maximum is the result.
    return b.where(b.apply(Kind::IsInfinite, highest), highest,
                   b.add(b.apply(Kind::Log, sum), highest));
  }

  /// The least of `positions` at which `x` is NaN or at its extreme; the type's highest value if
  /// there is nothing to reduce.
  Value firstExtreme(ReduceMode extreme, Value x, DimsRef over, Value positions) {
    Value isBest = b.apply(Kind::Equal, {x, b.reduce(extreme, x, over)});
    if (isFloat(elementTypeOf(x)))
      isBest = b.apply(Kind::LogicalOr, {isBest, b.apply(Kind::NotEqual, {x, x})});
    return b.reduce(Min, b.where(isBest, positions, noPosition(positions)), over);
  }

  Value noPosition(Value positions) {
    return b.constant(getNeutralElement(Min, elementTypeOf(positions)));
  }

  /// The row-major position over the extents of `dims`, given the position along each.
  Value flatten(DimsRef dims, ValueRange positions) {
    if (dims.size() == 1)
      return positions.front();
    Value flat = b.constant(0.0, b.getI64Type());
    for (auto [dim, position] : llvm::zip_equal(dims, positions))
      flat = b.add(b.mul(flat, b.extent(dim)), b.cast(position, b.getI64Type()));
    return flat;
  }

  /// A reduction in any mode but argmax and argmin, in a type at least as wide as its result's.
  Value reduce(ReduceMode mode, Value x, DimsRef over) {
    Type type = elementTypeOf(x);
    switch (mode) {
    case Sum:
      return b.reduce(Sum, isFloat(type) ? widen(x) : b.cast(x, b.getI64Type()), over);
    case Mean:
      x = toFloat(x);
      return b.div(b.reduce(Sum, x, over), count(x, over));
    case LogSumExp:
      return logSumExp(toFloat(x), over);
    case LogMeanExp:
      x = toFloat(x);
      return b.sub(logSumExp(x, over), b.apply(Kind::Log, count(x, over)));
    default:
      break;
    }
    mode = mode == Any ? Max : mode == All ? Min : mode;
    Value result = b.reduce(mode, widen(x), over);
    if (isFloat(type) || elementTypeOf(result) == type)
      return result;
    // An empty reduction gives the limit of the narrow type.
    Value limit = widen(b.constant(getNeutralElement(mode, type)));
    return b.apply(mode == Max ? Kind::Maximum : Kind::Minimum, {result, limit});
  }

  void rewrite(NumElementsOp op) {
    Dims shape = toDims(op.getShape());
    b.replace(op, op.getUnmasked() ? b.countPadded(shape)
                                   : b.countValid(unite(dimsOf(op), shape), shape));
  }

  void rewrite(MaskedFractionOp op) {
    Dims shape = toDims(op.getShape());
    Value valid = b.countValid(unite(dimsOf(op), shape), shape), padded = b.countPadded(shape);
    b.replace(op, op.getInverse() ? b.div(padded, valid) : b.div(valid, padded));
  }

  void rewrite(ReduceOp op) {
    Dims over = toDims(op.getOver());
    if (op.getMode() != ArgMax && op.getMode() != ArgMin)
      return b.replace(op, reduce(op.getMode(), op.getSource(), over));
    auto iotas =
        llvm::map_to_vector(over, [&](DimAttr dim) { return b.iota(dim, b.getI32Type()); });
    Value first = firstExtreme(op.getMode() == ArgMax ? Max : Min, widen(op.getSource()), over,
                               flatten(over, iotas));
    b.replace(op,
              b.where(b.apply(Kind::Less, {first, noPosition(first)}), first, b.like(first, 0)));
  }

  /// The corrected two-pass algorithm: the deviations from a first mean would sum to 0 but for
  /// rounding, so their sum repairs both results when the mean dwarfs the spread.
  void rewrite(MomentsOp op) {
    Dims over = toDims(op.getOver());
    Value x = widen(op.getSource()), n = count(x, over), zero = b.like(x, 0);
    Value rough = b.div(b.reduce(Sum, x, over), n), deviation = b.sub(x, rough);
    Value drift = b.reduce(Sum, deviation, over);
    Value squares = b.reduce(Sum, b.apply(Kind::Square, deviation), over);
    Value shift = b.div(drift, n);
    shift = b.where(b.apply(Kind::IsFinite, shift), shift, zero);
    Value repaired = b.apply(Kind::Relu, b.sub(squares, b.mul(drift, shift)));
    squares = b.where(b.apply(Kind::IsFinite, squares), repaired, squares);
    if (Value correction = op.getCorrection())
      n = b.apply(Kind::Relu, b.sub(n, b.cast(correction, elementTypeOf(x))));
    b.replace(op.getMean(), b.add(rough, shift));
    b.replace(op.getVariance(), b.div(squares, n));
  }

  /// A NaN reaches all results through the sum, so the cheaper maximum that skips it will do.
  Value softmax(Value x, DimsRef over, bool isLog) {
    Value shifted = b.sub(x, b.reduce(MaxNum, x, over));
    Value exponentials = b.apply(Kind::ExpNonpositive, shifted);
    Value sum = b.reduce(Sum, exponentials, over);
    return isLog ? b.sub(shifted, b.apply(Kind::Log, sum))
                 : b.mul(exponentials, b.apply(Kind::Reciprocal, sum));
  }

  void rewrite(SoftmaxOp op) {
    b.replace(op, softmax(widen(op.getSource()), toDims(op.getOver()), op.getLog()));
  }

  void rewrite(MatmulOp op) {
    Type type = isFloat(elementTypeOf(op)) ? computeType(elementTypeOf(op)) : b.getI64Type();
    if (type != elementTypeOf(op) && !hasNarrowOperands(op))
      b.replace(
          op, b.matmul(b.cast(op.getLhs(), type), b.cast(op.getRhs(), type), toDims(op.getOver())));
  }

  void rewrite(AttentionOp op) {
    Value scores = widen(op.getScores()), values = widen(op.getValues());
    DimAttr key = toDims(op.getOver()).front();
    Value factors = op.getFactors() ? widen(op.getFactors()) : Value();
    if (!AttentionLayout::of(scores, values, key)) {
      Value weights = softmax(scores, key, /*isLog=*/false);
      b.replace(op, b.matmul(factors ? b.mul(weights, factors) : weights, values, key));
    } else if (scores != op.getScores()) {
      b.replace(op, AttentionOp::create(b, TensorType::get(dimsOf(op), elementTypeOf(scores)),
                                        scores, values, factors, op.getOver()));
    }
  }

  void rewrite(AppendOp op) {
    if (findGrownArgument(op))
      return;
    Dims along = toDims(op.getAlong());
    Value position = b.iota(toDims(op.getInto())[0], b.getI64Type()), tail = op.getTail();
    Value end = isBoundedByLengths(along[0], dimsOf(op.getSource())) ? b.size(along[0])
                                                                     : b.extent(along[0]);
    if (along.size() > 1)
      tail = b.gather(tail, b.sub(position, end), along[1], GatherBounds::Unchecked);
    b.replace(op,
              b.where(b.apply(Kind::Less, {position, end}),
                      b.gather(op.getSource(), position, along[0], GatherBounds::Unchecked), tail));
  }

  void rewrite(RandomOp op) { b.replace(op, buildRandom(b, op)); }

  BucketizeOp bucketize(ScatterOp op) {
    // What lands in a bucket also depends on the lengths, so the indices need the dims that those
    // vary over: indices over time alone still serve each sequence up to its own end.
    Dims space = spaceOf(op), over = toDims(op.getOver());
    Dims needed = unite(dimsOf(op.getIndices()), over);
    for (DimAttr dim : maskedDims(space, over))
      needed = unite(unite(needed, dim), dim.getPer());
    BucketizeOp &known = bucketizations[{op.getIndices(), b.dimsAttr(intersect(space, needed)),
                                         op.getOver(), op.getInto()}];
    if (known && b.canUse(known.getMembers()))
      return known;

    Value indices = b.expandTo(op.getIndices(), intersect(space, needed));
    Dims buckets = unite(subtract(dimsOf(indices), over), toDims(op.getInto()));
    DimAttr members = b.fresh.create("members", buckets);
    SmallVector<Type> types(over.size(), TensorType::get(unite(buckets, members), b.getI32Type()));
    known = BucketizeOp::create(b, DimType::get(b.getContext(), members), types, indices,
                                op.getOver(), op.getInto(), op.getDims(), DenseI64ArrayAttr());
    b.recordBinder(known.getMembers());
    return known;
  }

  void rewrite(ScatterOp op) {
    BucketizeOp buckets = bucketize(op);
    DimAttr members = tagOf(buckets.getMembers());
    Dims over = toDims(op.getOver()), along;
    SmallVector<Value> positions;
    for (auto [dim, position] : llvm::zip_equal(over, buckets.getPositions()))
      if (llvm::is_contained(dimsOf(op.getSource()), dim)) {
        along.push_back(dim);
        positions.push_back(position);
      }
    Value x = b.gather(op.getSource(), positions, along, GatherBounds::InBounds);
    x = b.expandTo(x, unite(dimsOf(op), members));

    ReduceMode mode = op.getMode();
    Value result = mode == ArgMax
                       ? firstExtreme(Max, widen(x), members, flatten(over, buckets.getPositions()))
                       : reduce(mode, x, members);
    result = b.cast(result, elementTypeOf(op));
    Value fill = op.getFill();
    if (!fill && mode == LogMeanExp)
      fill = b.constant(getNeutralElement(Max, elementTypeOf(op)));
    else if (!fill && (mode == Mean || mode == ArgMax))
      fill = b.like(result, mode == Mean ? 0 : -1);
    b.replace(op, fill ? b.where(b.isPositive(b.size(members)), result, fill) : result);
  }

  TensorBuilder b;
  DenseMap<std::tuple<Value, ArrayAttr, ArrayAttr, ArrayAttr>, BucketizeOp> bucketizations;
};

/// The op of that kind whose result `tensor` is, if nothing else reads it.
template <typename Op>
Op findSoleSource(Value tensor) {
  while (tensor.hasOneUse() && tensor.getDefiningOp<TransposeOp>())
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor.hasOneUse() ? tensor.getDefiningOp<Op>() : Op();
}

/// Sees `weights` as a softmax, perhaps times the factors of a dropout.
std::pair<SoftmaxOp, Value> matchWeights(Value weights) {
  auto product = findSoleSource<CombineOp>(weights);
  for (unsigned side = 0; product && product.getKind() == Kind::Mul && side < 2; ++side) {
    Value factors = product.getOperand(1 - side);
    if (auto softmax = findSoleSource<SoftmaxOp>(product.getOperand(side));
        softmax && isSubset(dimsOf(factors), dimsOf(softmax)) &&
        elementTypeOf(factors) == elementTypeOf(softmax))
      return {softmax, factors};
  }
  return {findSoleSource<SoftmaxOp>(weights), Value()};
}

/// Joins a matmul with a softmax that only it reads.
void formAttention(MatmulOp op) {
  for (unsigned side : {0, 1}) {
    auto [softmax, factors] = matchWeights(op.getOperand(side));
    Value values = op.getOperand(1 - side);
    if (!softmax || softmax.getLog() || softmax.getUnmasked() ||
        softmax.getOver() != op.getOver() || op.getOver().size() != 1 ||
        !AttentionLayout::of(softmax, values, toDims(op.getOver()).front()))
      continue;
    OpBuilder b(op);
    return op.replaceAllUsesWith(AttentionOp::create(b, op.getLoc(), op.getType(),
                                                     softmax.getSource(), values, factors,
                                                     op.getOver())
                                     .getResult());
  }
}

struct Decompose final : ProgramPass<impl::DecomposeBase<Decompose>> {
  void runOnProgram(func::FuncOp function) override {
    llvm::for_each(opsOf<MatmulOp>(function), formAttention);
    Decomposer decomposer(function);
    for (Operation *op : opsOf(function))
      if (failed(decomposer.decompose(op)))
        return signalPassFailure();
    eraseDeadOps(function);
  }
};
} // namespace
} // namespace rf
