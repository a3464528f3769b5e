#include "Verify.h"

namespace rf {

/// The `own` dims, which the op goes through, are apart from its batch dims.
static LogicalResult verifyBatch(Operation *op, DimsRef batch, DimsRef own) {
  if (Dims clash = intersect(own, withAncestors(batch)); !clash.empty())
    return op->emitOpError() << "goes through " << describe(clash[0]) << ", so the batch dims "
                             << describe(batch) << " can neither include it nor vary over it";
  // The expansion has up to three more dims at a time.
  if (batch.size() + 3 > kMaxRank)
    return op->emitOpError() << "runs over more dims than the limit of " << kMaxRank;
  return success();
}

/// The lengths of neither dim vary over the other.
static LogicalResult verifyIndependent(Operation *op, DimAttr a, DimAttr b) {
  if (llvm::is_contained(withAncestors(a.getPer()), b) ||
      llvm::is_contained(withAncestors(b.getPer()), a))
    return op->emitOpError() << "goes through " << describe(a) << " and " << describe(b)
                             << ", so the lengths of neither can vary over the other";
  return success();
}

DimAttr LstmOp::getGatesDim() { return subtract(dimsOf(getRecWeight()), getHiddenDim()).front(); }

static LogicalResult verifyWeights(LstmOp op) {
  DimAttr input = op.getInputDim(), hidden = op.getHiddenDim();
  std::optional<int64_t> size = hidden.getSize();
  if (!input.isStatic() || !size)
    return op.emitOpError() << "needs static channels, not " << describe(toDims(op.getChannels()));
  DimsRef rec = dimsOf(op.getRecWeight());
  if (rec.size() != 2 || !llvm::is_contained(rec, hidden) ||
      op.getGatesDim().getSize() != 4 * *size)
    return op.emitOpError() << "needs a rec_weight over " << describe(hidden)
                            << " and a dim of size " << 4 * *size << ", not over " << describe(rec);
  auto verifyDims = [&](StringRef role, Value tensor, DimsRef expected) -> LogicalResult {
    if (!tensor ||
        (dimsOf(tensor).size() == expected.size() && isSameSet(dimsOf(tensor), expected)))
      return success();
    return op.emitOpError() << "needs " << role << " over " << describe(expected) << ", not over "
                            << describe(dimsOf(tensor));
  };
  return success(
      succeeded(verifyDims("an ff_weight", op.getFfWeight(), {op.getGatesDim(), input})) &&
      succeeded(verifyDims("a bias", op.getBias(), op.getGatesDim())));
}

LogicalResult LstmOp::verify() {
  Type type = elementTypeOf(getSource());
  for (Value operand : getOperands())
    if (elementTypeOf(operand) != type)
      return emitOpError() << "needs floats of one type, not " << dtypeName(type) << " and "
                           << dtypeName(elementTypeOf(operand));
  Dims along = toDims(getAlong());
  if (along.size() > 1)
    return emitOpError() << "goes along at most one dim, not " << describe(along);
  if (failed(verifyFloats(*this, getSource())) ||
      failed(verifyCount(*this, "channels", getChannels().size(), 2)) ||
      failed(verifyWeights(*this)))
    return failure();
  Dims read = along;
  read.push_back(getInputDim());
  if (failed(verifyAxesOf(*this, "read frames along", read, dimsOf(getSource()))) ||
      failed(verifyAxesOf(*this, "keep a state along", getHiddenDim(), dimsOf(getH()))) ||
      failed(verifyAxesOf(*this, "keep a state along", getHiddenDim(), dimsOf(getC()))))
    return failure();
  Dims batch = unite(subtract(dimsOf(getSource()), read),
                     subtract(uniteDims({getH(), getC()}), getHiddenDim()));
  Dims own = {getHiddenDim(), getGatesDim()}, state = unite(batch, getHiddenDim());
  return success(succeeded(verifyBatch(*this, batch, unite(read, own))) &&
                 succeeded(verifyBatch(*this, along, unite(own, getInputDim()))) &&
                 succeeded(verifyResultDims(*this, getResult(), unite(state, along))) &&
                 succeeded(verifyResultType(*this, getResult(), type)) &&
                 succeeded(verifyResultDims(*this, getLastH(), state)) &&
                 succeeded(verifyResultType(*this, getLastH(), type)));
}

/// Gives the batch dims.
template <typename Op>
static FailureOr<Dims> verifyCtc(Op op) {
  if (failed(verifyFloats(op, op.getLogProbs())) ||
      failed(verifyIntegers(op, "targets", op.getTargets())) ||
      failed(verifyCount(op, "along", op.getAlong().size(), 2)) ||
      failed(verifyCount(op, "classes", op.getClasses().size(), 1)))
    return failure();
  DimAttr classes = op.getClassDim();
  Dims frame = {op.getTimeDim(), classes};
  if (failed(verifyAxesOf(op, "read frames along", frame, dimsOf(op.getLogProbs()))) ||
      failed(verifyAxesOf(op, "read targets along", op.getTargetDim(), dimsOf(op.getTargets()))))
    return failure();
  std::optional<int64_t> count = classes.getSize();
  if (!count)
    return op.emitOpError() << "needs static classes, but " << describe(classes) << " is dynamic";
  if (int64_t blank = op.getBlankAttr().getInt(); blank < 0 || blank >= *count)
    return op.emitOpError() << "has the blank " << blank << ", but " << describe(classes) << " has "
                            << *count << " positions";
  Dims batch = unite(subtract(dimsOf(op.getLogProbs()), frame),
                     subtract(dimsOf(op.getTargets()), op.getTargetDim()));
  if (failed(verifyBatch(op, batch, unite(frame, op.getTargetDim()))) ||
      failed(verifyIndependent(op, op.getTimeDim(), op.getTargetDim())))
    return failure();
  return batch;
}

LogicalResult CtcLossOp::verify() {
  std::optional<Dims> batch = verifyCtc(*this);
  return success(
      batch && succeeded(verifyResultDims(*this, *this, *batch)) &&
      succeeded(verifyResultType(*this, *this, computeType(elementTypeOf(getLogProbs())))));
}

LogicalResult CtcBestPathOp::verify() {
  std::optional<Dims> batch = verifyCtc(*this);
  return success(batch && succeeded(verifyResultDims(*this, *this, unite(*batch, getTimeDim()))) &&
                 succeeded(verifyResultType(*this, *this, Builder(*this).getI32Type())));
}

LogicalResult EditDistanceOp::verify() {
  Dims along = toDims(getAlong()), batch;
  if (failed(verifyCount(*this, "along", along.size(), 2)))
    return failure();
  for (auto [operand, dim] : llvm::zip_equal(getOperands(), along)) {
    if (failed(verifyIntegers(*this, "sequences", operand)) ||
        failed(verifyAxesOf(*this, "compare along", dim, dimsOf(operand))))
      return failure();
    batch = unite(batch, subtract(dimsOf(operand), dim));
  }
  return success(succeeded(verifyBatch(*this, batch, along)) &&
                 succeeded(verifyIndependent(*this, along[0], along[1])) &&
                 succeeded(verifyResultDims(*this, *this, batch)) &&
                 succeeded(verifyResultType(*this, *this, Builder(*this).getI32Type())));
}

} // namespace rf
