#include "Densifier.h"
#include "CarriedPadding.h"

namespace rf {

DimAttr Densifier::swap(DimAttr dim, DimsRef dense) {
  bool isDense = llvm::is_contained(dense, dim);
  Dims relevant = isDense ? Dims{dim} : intersect(withAncestors(dim), dense);
  if (relevant.empty())
    return dim;
  std::pair key(dim, b.dimsAttr(relevant));
  if (DimAttr known = swapped.lookup(key); known && b.canUse(b.binderOf(known)))
    return known;
  Dims per = isDense ? Dims() : swap(dim.getPer(), dense);
  if (!isDense && DimsRef(per) == dim.getPer())
    return dim;
  DimAttr result = isDense ? b.fresh.create(dim.getName() + ":padded", {}) : b.fresh.like(dim, per);
  b.bind(result, isDense ? b.extent(dim)
                         : b.relabel(b.size(dim), dim.getPer(), per, GatherBounds::Unchecked));
  return swapped[key] = result;
}

Dims Densifier::swap(DimsRef dims, DimsRef dense) {
  return llvm::map_to_vector<6>(dims, [&](DimAttr dim) { return swap(dim, dense); });
}

Operation *Densifier::clone(Operation *op, DimsRef dense) {
  SmallVector<Value> operands;
  for (Value operand : op->getOperands())
    operands.push_back(isTensor(operand) ? densify(operand, dense)
                                         : b.valueOf(swap(tagOf(operand), dense)));
  Dims dims = unite(uniteDims(op->getOperands()), uniteDims(op->getResults()));
  Dims newDims = swap(dims, dense);
  Operation *copy = b.clone(*op);
  copy->setOperands(operands);
  replaceDims(copy, [&](DimAttr dim) {
    const auto *found = llvm::find(dims, dim);
    return found == dims.end() ? dim : newDims[found - dims.begin()];
  });
  // The operand's axes may have come out in another order.
  if (isa<SoftmaxOp, CumsumOp, WatchOp, StopGradientOp, ScaledGradientOp>(copy))
    copy->getResult(0).setType(operands.front().getType());
  return copy;
}

/// The dims of its operands whose lengths an op respects, whatever happens to its result.
static Dims findRespectedDims(Operation *op) {
  Dims space = uniteDims(op->getOperands());
  auto along = [&](ArrayAttr axes) { return unite(toDims(axes), maskedDims(space, toDims(axes))); };
  return TypeSwitch<Operation *, Dims>(op)
      .Case<ReduceOp, MomentsOp, SoftmaxOp, MatmulOp, AttentionOp>(
          [&](auto op) { return along(op.getOver()); })
      .Case([&](CumsumOp op) { return subtract(along(op.getOver()), toDims(op.getOver())); })
      .Case([&](SortOp op) {
        Dims into = toDims(op.getInto());
        return unite(unite(along(op.getAlong()), into), maskedDims(dimsOf(op.getValues()), into));
      })
      .Case([](SearchSortedOp op) { return toDims(op.getAlong()); })
      .Case([](ScatterOp op) { return respectedDims(op); })
      .Case([](AppendOp op) { return unite(toDims(op.getAlong()), toDims(op.getInto())); })
      .Case([&](GatherOp op) {
        space = Dims(dimsOf(op.getSource()));
        return along(op.getAlong());
      })
      .Case<DimSizeOp, NumElementsOp, MaskedFractionOp>(
          [](auto op) { return withAncestors(dimsOf(op)); })
      .Case<GradientOp, PauseOp>([](auto op) { return withAncestors(uniteDims(op->getResults())); })
      .Default([](Operation *) { return Dims(); });
}

Value Densifier::recomputeGather(GatherOp op, DimsRef dense) {
  Dims along = toDims(op.getAlong()), rest = subtract(dense, findRespectedDims(op));
  Dims kept = subtract(dimsOf(op.getSource()), along);
  // In its own padding, an unmasked gather does reach that of its source.
  bool isUnmasked = op.getBounds() == GatherBounds::Unmasked;
  if (isUnmasked)
    rest = unite(dense, maskedDims(dimsOf(op.getSource()), along));
  Value source = b.relabel(densify(op.getSource(), rest), swap(kept, rest), swap(kept, dense),
                           GatherBounds::Unchecked);
  auto indices =
      llvm::map_to_vector(op.getIndices(), [&](Value tensor) { return densify(tensor, dense); });
  // An index in padding is not known to be in bounds.
  bool isPromised = op.getBounds() == GatherBounds::InBounds &&
                    !llvm::all_of(indices, [](Value v) { return v.getDefiningOp<IotaOp>(); });
  return b.gather(source, indices, swap(along, rest),
                  isPromised || isUnmasked ? GatherBounds::Unchecked : op.getBounds());
}

Value Densifier::isValid(DimsRef from, DimsRef to) {
  return b.relabel(b.expandTo(b.constant(1.0, b.getI1Type()), from), from, to,
                   GatherBounds::Unchecked);
}

/// The gradient at valid positions has to come back through `op` itself.
Value Densifier::recomputeMarker(Operation *op, DimsRef dense) {
  Value tensor = op->getResult(0);
  Dims from(dimsOf(tensor)), to = swap(from, dense);
  Operation *padding = clone(op, dense);
  if (auto scaled = dyn_cast<ScaledGradientOp>(padding)) {
    scaled.getShiftMutable().clear();
    scaled.removeOverAttr();
  }
  return b.where(isValid(from, to), b.relabel(tensor, from, to, GatherBounds::Unchecked),
                 padding->getResult(0));
}

Value Densifier::recompute(OpResult tensor, DimsRef dense) {
  Operation *op = tensor.getOwner();
  if (auto gather = dyn_cast<GatherOp>(op))
    return recomputeGather(gather, dense);

  if (isa<WatchOp, ScaledGradientOp>(op))
    return recomputeMarker(op, dense);
  // Along the dims that the op respects, its padding is a constant.
  Dims rest = subtract(dense, findRespectedDims(op));
  Dims from = swap(dimsOf(tensor), rest), to = swap(dimsOf(tensor), dense);
  Value inner = DimsRef(from) == dimsOf(tensor)
                    ? tensor
                    : clone(op, rest)->getResult(tensor.getResultNumber());
  Value padded = b.relabel(inner, from, to, GatherBounds::Unchecked);
  auto softmax = dyn_cast<SoftmaxOp>(op);
  if (!softmax || !softmax.getLog() || from == to)
    return padded;
  return b.where(isValid(from, to), padded,
                 b.like(padded, -std::numeric_limits<double>::infinity()));
}

Value Densifier::densify(Value tensor, DimsRef dense) {
  DimsRef dims = dimsOf(tensor);
  Dims relevant = intersect(withAncestors(dims), dense);
  if (relevant.empty())
    return tensor;
  std::pair key(tensor, b.dimsAttr(relevant));
  if (Value known = densified.lookup(key); b.canUse(known))
    return known;
  bool hasPadding = llvm::any_of(intersect(dims, dense),
                                 [&](DimAttr dim) { return isBoundedByLengths(dim, dims); });
  // Causal keys have no padding, but those of a padded query are padding of their source.
  bool hasMorePositions = !isSubset(relevant, dims) &&
                          isa_and_nonnull<GatherOp, ElementwiseOp, TransposeOp, WatchOp,
                                          StopGradientOp, ScaledGradientOp>(tensor.getDefiningOp());
  if (hasPadding && isCarried(tensor))
    return densified[key] = b.relabel(tensor, dims, swap(dims, dense), GatherBounds::Unmasked);
  auto result = dyn_cast<OpResult>(tensor);
  Value value = result && (hasPadding || hasMorePositions || isa<IotaOp>(result.getOwner()))
                    ? recompute(result, relevant)
                    : b.relabel(tensor, dims, swap(dims, dense), GatherBounds::InBounds);
  return densified[key] = value;
}

void Densifier::runOnPadding(Operation *op, DimsRef dense) {
  // Going through the producers in order keeps the recursion shallow. Copies that turn out to be
  // unused are dead code.
  SetVector<Value> producers;
  producers.insert_range(op->getOperands());
  SmallVector<Value> ordered;
  for (size_t i = 0; i < producers.size(); ++i) {
    Value value = producers[i];
    if (!isTensor(value) || !value.getDefiningOp() || isCarried(value) ||
        intersect(dimsOf(value), dense).empty())
      continue;
    producers.insert_range(value.getDefiningOp()->getOperands());
    ordered.push_back(value);
  }
  llvm::stable_sort(ordered, [](Value a, Value b) { return isAvailableAt(a, b.getDefiningOp()); });
  b.moveTo(op);
  for (Value value : ordered)
    densify(value, dense);

  Operation *copy = clone(op, dense);
  for (auto [result, value] : llvm::zip_equal(op->getResults(), copy->getResults()))
    b.replace(result, b.relabel(value, dimsOf(value), dimsOf(result), GatherBounds::InBounds));
}

} // namespace rf
