#include "rf/Target/Lanes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

#include "llvm/Support/SaveAndRestore.h"

namespace rf {

/// Whether `isKnown` holds for all that `op` and the ops within it take from outside.
static bool allInputs(Operation *op, function_ref<bool(Value)> isKnown) {
  auto check = [&](Operation *inner) {
    for (Value operand : inner->getOperands())
      if (Operation *owner = operand.getParentBlock()->getParentOp();
          !(owner && op->isAncestor(owner)) && !isKnown(operand))
        return WalkResult::interrupt();
    return WalkResult::advance();
  };
  return !op->walk(check).wasInterrupted();
}

bool Lanes::isUniform(Value value) const {
  return !strides.contains(value) && !isa<VectorType>(copies.lookupOrDefault(value).getType());
}

Value Lanes::splat(Value scalar) {
  return b.createOrFold<vector::BroadcastOp>(VectorType::get({width}, scalar.getType()), scalar);
}

Value Lanes::ramp(Type type) {
  auto numbers = llvm::map_to_vector(
      llvm::seq(width), [&](int64_t lane) -> Attribute { return b.getIntegerAttr(type, lane); });
  return arith::ConstantOp::create(b,
                                   DenseElementsAttr::get(VectorType::get({width}, type), numbers));
}

Value Lanes::affine(Value index, Type type) {
  auto widen = [&](Value scalar) {
    return splat(type.isIndex() ? scalar : b.createOrFold<arith::IndexCastOp>(type, scalar));
  };
  return b.createOrFold<arith::AddIOp>(
      widen(copies.lookup(index)),
      b.createOrFold<arith::MulIOp>(ramp(type), widen(strides[index])));
}

void Lanes::spread(Value index, Value first, int64_t count, Value remaining) {
  width = count;
  copies.map(index, first);
  strides[index] = arith::ConstantIndexOp::create(b, 1);
  if (remaining)
    endMask = mask = b.createOrFold<arith::CmpIOp>(
        arith::CmpIPredicate::slt, ramp(b.getI32Type()),
        splat(b.createOrFold<arith::IndexCastOp>(b.getI32Type(), remaining)));
}

Value Lanes::vectorOf(Value value) {
  if (strides.contains(value))
    return affine(value, value.getType());
  Value copy = copies.lookupOrDefault(value);
  return isa<VectorType>(copy.getType()) ? copy : splat(copy);
}

SmallVector<Value> Lanes::blend(ValueRange active, ValueRange inactive) {
  SmallVector<Value> blended(active);
  if (mask)
    for (auto [value, other] : llvm::zip_equal(blended, inactive))
      value = arith::SelectOp::create(b, mask, value, other);
  return blended;
}

void Lanes::hoist(Block &block) {
  auto isKnown = [&](Value value) {
    return value.getParentBlock() != &block || (copies.contains(value) && isUniform(value));
  };
  for (Operation &op : block)
    if (!hoisted.contains(&op) && !isa<memref::StoreOp, memref::PrefetchOp>(op) &&
        allInputs(&op, isKnown)) {
      b.clone(op, copies);
      hoisted.insert(&op);
    }
}

void Lanes::emit(Block &block) {
  for (Operation &op : block)
    if (!hoisted.contains(&op) && !isa<scf::YieldOp>(op))
      emit(&op);
}

void Lanes::emit(Operation *op) {
  b.setLoc(op->getLoc());
  if (allInputs(op, [&](Value value) { return isUniform(value); })) {
    b.clone(*op, copies);
  } else if (auto load = dyn_cast<memref::LoadOp>(op)) {
    set(load, emitLoad(copies.lookupOrDefault(load.getMemRef()), load.getIndices()[0]));
  } else if (auto store = dyn_cast<memref::StoreOp>(op)) {
    emitStore(vectorOf(store.getValue()), copies.lookupOrDefault(store.getMemRef()),
              store.getIndices()[0]);
  } else if (isa<memref::PrefetchOp>(op)) {
    emitPrefetch(op);
  } else if (isa<scf::IfOp>(op)) {
    emitBranch(op);
  } else if (isa<scf::ForOp>(op)) {
    emitLoop(op);
  } else if (!emitAffine(op)) {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value v) { return vectorOf(v); });
    Operation *copy = b.clone(*op);
    copy->setOperands(operands);
    for (auto [result, lanes] : llvm::zip_equal(op->getResults(), copy->getResults())) {
      lanes.setType(VectorType::get({width}, result.getType()));
      set(result, lanes);
    }
  }
}

bool Lanes::emitAffine(Operation *op) {
  if (!llvm::all_of(op->getOperands(),
                    [&](Value v) { return strides.contains(v) || isUniform(v); }))
    return false;
  Value result = op->getResult(0);
  if (isa<arith::IndexCastOp>(op)) {
    set(result, affine(op->getOperand(0), result.getType()));
    return true;
  }
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return false;
  Value lhs = op->getOperand(0), rhs = op->getOperand(1);
  auto strideOf = [&](Value value) {
    return strides.contains(value) ? strides[value] : arith::ConstantIndexOp::create(b, 0);
  };
  Value stride;
  if (isa<arith::AddIOp>(op))
    stride = b.createOrFold<arith::AddIOp>(strideOf(lhs), strideOf(rhs));
  else if (isa<arith::SubIOp>(op))
    stride = b.createOrFold<arith::SubIOp>(strideOf(lhs), strideOf(rhs));
  else if (isUniform(lhs) || isUniform(rhs))
    stride = b.createOrFold<arith::MulIOp>(strideOf(isUniform(lhs) ? rhs : lhs),
                                           copies.lookupOrDefault(isUniform(lhs) ? lhs : rhs));
  else
    return false;
  b.clone(*op, copies);
  strides[result] = stride;
  return true;
}

/// The results of one side of a branch, which runs in the lanes where `condition` holds.
SmallVector<Value> Lanes::emitRegion(Region &region, Value condition) {
  auto run = [&] {
    emit(region.front());
    return llvm::map_to_vector(region.front().getTerminator()->getOperands(),
                               [&](Value value) { return vectorOf(value); });
  };
  if (llvm::hasSingleElement(region.front()))
    return run();
  Value outerMask = mask;
  if (isa<VectorType>(condition.getType())) {
    mask = mask ? arith::AndIOp::create(b, mask, condition) : condition;
    condition = vector::ReductionOp::create(b, vector::CombiningKind::OR, mask);
  }
  SmallVector<Value> results;
  auto branch = scf::IfOp::create(
      b, condition, [&](OpBuilder &, Location) { scf::YieldOp::create(b, results = run()); },
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(b, llvm::map_to_vector(results, [&](Value value) -> Value {
                               return arith::ConstantOp::create(b, b.getZeroAttr(value.getType()));
                             }));
      });
  mask = outerMask;
  return branch.getResults();
}

void Lanes::emitBranch(Operation *op) {
  auto branch = cast<scf::IfOp>(op);
  Value condition = copies.lookupOrDefault(branch.getCondition());
  Value truth = arith::ConstantOp::create(b, b.getOneAttr(condition.getType()));
  SmallVector<Value> taken = emitRegion(branch.getThenRegion(), condition);
  if (taken.empty())
    return;
  SmallVector<Value> other =
      emitRegion(branch.getElseRegion(), arith::XOrIOp::create(b, condition, truth));
  for (auto [result, onTrue, onFalse] : llvm::zip_equal(branch.getResults(), taken, other))
    set(result, arith::SelectOp::create(b, condition, onTrue, onFalse));
}

/// Its bounds must be the same in all lanes.
void Lanes::emitLoop(Operation *op) {
  auto loop = cast<scf::ForOp>(op);
  auto scalar = [&](Value bound) {
    return isUniform(bound) ? scalarOf(bound)
                            : b.createOrFold<vector::ExtractOp>(vectorOf(bound), 0);
  };
  auto vectors = [&](ValueRange values) {
    return llvm::map_to_vector(values, [&](Value value) { return vectorOf(value); });
  };
  auto build = [&](OpBuilder &, Location, Value at, ValueRange carried) {
    copies.map(loop.getInductionVar(), at);
    copies.map(loop.getRegionIterArgs(), carried);
    emit(*loop.getBody());
    scf::YieldOp::create(b, vectors(loop.getYieldedValues()));
  };
  Value begin = scalar(loop.getLowerBound()), end = scalar(loop.getUpperBound()),
        step = scalar(loop.getStep());
  copies.map(
      loop.getResults(),
      scf::ForOp::create(b, begin, end, step, vectors(loop.getInitArgs()), build).getResults());
}

/// An inactive lane gets the index 0, which exists since some lane is active.
SmallVector<Value> Lanes::indexPerLane(Value index) {
  SmallVector<Value> indices;
  if (strides.contains(index) && !mask) {
    indices.push_back(copies.lookup(index));
    while (std::ssize(indices) < width)
      indices.push_back(arith::AddIOp::create(b, indices.back(), strides[index]));
    return indices;
  }
  Value lanes = blend(vectorOf(index), splat(arith::ConstantIndexOp::create(b, 0))).front();
  for (int64_t lane : llvm::seq(width))
    indices.push_back(vector::ExtractOp::create(b, lanes, lane));
  return indices;
}

/// One per cache line of a contiguous access, and none for any other.
void Lanes::emitPrefetch(Operation *op) {
  auto prefetch = cast<memref::PrefetchOp>(op);
  Value stride =
      prefetch.getIndices().size() == 1 ? strides.lookup(prefetch.getIndices()[0]) : Value();
  if (!stride || !isOneInteger(stride))
    return;
  int64_t step =
      std::max<int64_t>(8 * kLineBytes / prefetch.getMemRefType().getElementTypeBitWidth(), 1);
  // The last vector of a row may reach into one more line.
  for (int64_t lane = 0; lane < width + (mask ? step : 0); lane += step) {
    Value index = b.createOrFold<arith::AddIOp>(copies.lookup(prefetch.getIndices()[0]),
                                                arith::ConstantIndexOp::create(b, lane));
    b.clone(*op, copies)->setOperand(1, index);
  }
}

Value Lanes::allActive() {
  // A row's end leaves the last lanes out, so there the very last tells.
  if (mask == endMask)
    return vector::ExtractOp::create(b, mask, width - 1);
  return vector::ReductionOp::create(b, vector::CombiningKind::AND, mask);
}

Operation *Lanes::emitElements(Value memory, ValueRange indices, Value value) {
  if (!value)
    return vector::FromElementsOp::create(b, VectorType::get({width}, getElementTypeOrSelf(memory)),
                                          llvm::map_to_vector(indices, [&](Value index) -> Value {
                                            return memref::LoadOp::create(b, memory, index);
                                          }));
  Operation *store = nullptr;
  for (auto [lane, index] : llvm::enumerate(indices))
    store = memref::StoreOp::create(b, vector::ExtractOp::create(b, value, lane), memory, index);
  return store;
}

Value Lanes::emitContiguous(Value memory, Value first, Value value) {
  auto type = VectorType::get({width}, getElementTypeOrSelf(memory));
  int64_t elementBytes = llvm::divideCeilSigned(type.getElementTypeBitWidth(), 8),
          bytes = width * elementBytes;
  auto whole = [&](int64_t aligned, bool bypassesCache) -> Operation * {
    llvm::MaybeAlign promise(aligned);
    if (value)
      return vector::StoreOp::create(b, value, memory, first, bypassesCache, promise);
    return vector::LoadOp::create(b, type, memory, first, bypassesCache, promise);
  };
  auto plain = [&]() -> Operation * {
    // LLVM would merge an unaligned access with the aligned one beside it, but not its elements.
    if (!mask && alignment > 0 && width > 1)
      return emitElements(memory,
                          llvm::map_to_vector(llvm::seq(width),
                                              [&](int64_t lane) {
                                                return b.createOrFold<arith::AddIOp>(
                                                    first, arith::ConstantIndexOp::create(b, lane));
                                              }),
                          value);
    if (!mask)
      return whole(0, false);
    if (value)
      return vector::MaskedStoreOp::create(b, memory, first, mask, value);
    return vector::MaskedLoadOp::create(b, type, memory, first, mask,
                                        arith::ConstantOp::create(b, b.getZeroAttr(type)));
  };
  auto either = [&](Value isFast, int64_t aligned, bool bypassesCache) {
    return scf::IfOp::create(
        b, isFast,
        [&](OpBuilder &, Location) {
          scf::YieldOp::create(b, whole(aligned, bypassesCache)->getResults());
        },
        [&](OpBuilder &, Location) { scf::YieldOp::create(b, plain()->getResults()); });
  };

  Operation *access = nullptr;
  if (isStreamed && value && !mask && bytes >= kLineBytes) {
    access = either(isStreamed, kLineBytes, true);
  } else if (int64_t needed = std::min(alignment, bytes); needed > elementBytes) {
    auto index = [&](int64_t number) { return arith::ConstantIndexOp::create(b, number); };
    Value start = memref::ExtractAlignedPointerAsIndexOp::create(b, memory);
    Value address =
        arith::AddIOp::create(b, start, arith::MulIOp::create(b, first, index(elementBytes)));
    Value isFast =
        arith::CmpIOp::create(b, arith::CmpIPredicate::eq,
                              arith::AndIOp::create(b, address, index(needed - 1)), index(0));
    if (mask)
      isFast = arith::AndIOp::create(b, isFast, allActive());
    access = either(isFast, needed, false);
  } else {
    access = plain();
  }
  return value ? Value() : access->getResult(0);
}

Value Lanes::emitLoad(Value memory, Value index) {
  if (Value stride = strides.lookup(index); stride && isOneInteger(stride))
    return emitContiguous(memory, copies.lookup(index), {});
  if (Value stride = strides.lookup(index); stride && isConstantIntValue(stride, -1)) {
    auto backward = llvm::to_vector(llvm::reverse(llvm::seq(width)));
    auto flip = [&](Value lanes) {
      return vector::ShuffleOp::create(b, lanes, lanes, backward).getResult();
    };
    Value last = arith::SubIOp::create(b, copies.lookup(index),
                                       arith::ConstantIndexOp::create(b, width - 1));
    llvm::SaveAndRestore flipped(mask, mask ? flip(mask) : mask);
    return flip(emitContiguous(memory, last, {}));
  }
  // Scalar loads are no slower than the gather instructions of most processors.
  return emitElements(memory, indexPerLane(index), {})->getResult(0);
}

void Lanes::emitStore(Value value, Value memory, Value index) {
  if (Value stride = strides.lookup(index); stride && isOneInteger(stride)) {
    emitContiguous(memory, copies.lookup(index), value);
  } else if (mask) {
    Value zero = arith::ConstantIndexOp::create(b, 0);
    vector::ScatterOp::create(b, Type(), memory, zero, vectorOf(index), mask, value);
  } else {
    emitElements(memory, indexPerLane(index), value);
  }
}

} // namespace rf
