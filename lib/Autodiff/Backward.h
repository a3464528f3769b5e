//===- Backward.h - Carries gradients from results back to operands -------===//
#pragma once

#include "rf/Transforms/ViewBuilder.h"

namespace rf {

/// One sweep back through some ops. It builds at the builder's insertion point, where all their
/// values must be available.
class Backward {
public:
  /// `ops` are in program order, without those in the bodies of loops.
  Backward(ViewBuilder &b, ArrayRef<Operation *> ops, ValueRange sources);
  virtual ~Backward() = default;

  /// Whether `tensor`, which may be null, holds floats that depend on a source.
  bool needs(Value tensor) const { return varied.contains(tensor); }
  /// Adds to the gradient of `tensor`, if that is needed. `term` has the dims over which an op has
  /// read the tensor, and is summed along those that the tensor lacks.
  virtual void add(Value tensor, Value term);
  /// What has been added so far, with the dims and the element type of `tensor`; null for nothing.
  Value gradientOf(Value tensor) const { return gradients.lookup(tensor); }

  /// Goes through the ops from the last to the first.
  LogicalResult run();

  /// The tensor in the type that its gradient is computed in.
  Value widen(Value floats) { return b.cast(floats, computeType(elementTypeOf(floats))); }

  ViewBuilder &b;

protected:
  virtual LogicalResult visit(Operation *op);

  DenseMap<Value, Value> gradients;

private:
  SmallVector<Operation *> ops;
  DenseSet<Value> varied;
};

/// Adds to `varied` the floats that `ops`, and the bodies of the loops among them, compute from it.
void spreadVariation(ArrayRef<Operation *> ops, DenseSet<Value> &varied);

/// The gradient of the source of `op`, if `gradient` is that of its result.
Value transposeGather(ViewBuilder &b, GatherOp op, Value gradient);
/// The same for an unchecked gather from a tensor over `source`.
Value transposeGather(ViewBuilder &b, DimsRef source, ValueRange indices, DimsRef along,
                      Value gradient);

/// A sum of floats. A few terms, such as the parts of an `rf.stack`, are added where they are read.
Value sumAlong(ViewBuilder &b, Value terms, DimsRef dims);

/// The indices at which an unchecked gather reads what `op` does.
SmallVector<Value> clipIndices(ViewBuilder &b, GatherOp op);

/// A dim that is as long as the extent of `dim`, and on which no lengths depend.
DimAttr makeDenseTwin(ViewBuilder &b, DimAttr dim);

/// A matmul. Where lengths make it no product of matrices, as causal keys do, it runs over the
/// rectangle around them, with zeros outside.
Value multiplyInRectangles(ViewBuilder &b, Value lhs, Value rhs, DimsRef over);

/// Has the ops from `first` up to the insertion point compute the scores and the weights of each
/// attention among `forward` again, so that nothing per pair of a query and a key is kept for them.
void recomputeAttention(ViewBuilder &b, ArrayRef<Operation *> forward, Operation *first);

/// Each of these gets an op of which some result has a gradient, and adds to those of its operands.
void differentiate(Backward &sweep, ElementwiseOp op);
void differentiate(Backward &sweep, ScaledGradientOp op);
void differentiate(Backward &sweep, RandomOp op);
void differentiate(Backward &sweep, SortOp op);
void differentiate(Backward &sweep, ReduceOp op);
void differentiate(Backward &sweep, ScatterOp op);
void differentiate(Backward &sweep, MomentsOp op);
void differentiate(Backward &sweep, SoftmaxOp op);
void differentiate(Backward &sweep, CumsumOp op);
void differentiate(Backward &sweep, MatmulOp op);
void differentiate(Backward &sweep, AppendOp op);
/// This one leaves loops that lack some of their results, until `completeLoops`.
LogicalResult differentiate(Backward &sweep, WhileOp op);

/// Gives each loop the results that it lacks. That replaces the op.
void completeLoops(ViewBuilder &b, func::FuncOp function);

} // namespace rf
