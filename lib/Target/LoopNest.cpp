#include "rf/Target/LoopNest.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace rf {
using vector::CombiningKind;

Value combine(ImplicitLocOpBuilder &b, CombiningKind kind, Value accumulator, Value term) {
  if (kind != CombiningKind::MAXNUMF)
    return vector::makeArithReduction(b, b.getLoc(), kind, term, accumulator);
  Value isHigher = arith::CmpFOp::create(b, arith::CmpFPredicate::OGT, term, accumulator);
  return arith::SelectOp::create(b, isHigher, term, accumulator);
}

static TypedAttr neutralElement(CombiningKind kind, Type type) {
  bool isMin = kind == CombiningKind::MINIMUMF || kind == CombiningKind::MINSI;
  if (kind == CombiningKind::ADD)
    return Builder(type.getContext()).getZeroAttr(type);
  if (auto real = dyn_cast<FloatType>(type))
    return FloatAttr::get(type, APFloat::getInf(real.getFloatSemantics(), /*Negative=*/!isMin));
  unsigned width = type.getIntOrFloatBitWidth();
  return IntegerAttr::get(type, isMin ? APInt::getSignedMaxValue(width)
                                      : APInt::getSignedMinValue(width));
}

namespace {

/// Where an operand is: `memory[offset + sum(index * stride)]`.
struct Address {
  Value memory;
  OpFoldResult offset;
  /// One per loop.
  SmallVector<OpFoldResult> strides;

  Value at(ImplicitLocOpBuilder &b, ValueRange indices) const {
    auto valueOf = [&](OpFoldResult number) {
      return getValueOrCreateConstantIndexOp(b, b.getLoc(), number);
    };
    Value sum = valueOf(offset);
    for (auto [stride, index] : llvm::zip(strides, indices))
      if (!isZeroInteger(stride))
        sum = b.createOrFold<arith::AddIOp>(sum,
                                            b.createOrFold<arith::MulIOp>(index, valueOf(stride)));
    return sum;
  }
};

bool isFlat(Value memory) {
  auto type = dyn_cast<MemRefType>(memory.getType());
  return type && type.getRank() == 1 && type.getLayout().isIdentity();
}

Value skipCasts(Value memory) {
  while (auto cast = memory.getDefiningOp<memref::CastOp>())
    memory = cast.getSource();
  return memory;
}

/// The combining op of an output, if the op reduces into it in a way that may be reordered.
Operation *findCombiner(linalg::LinalgOp op, OpOperand &output) {
  BlockArgument old = op.getMatchingBlockArgument(&output);
  Operation *user = old.hasOneUse() ? *old.user_begin() : nullptr;
  bool isKnown = isa_and_nonnull<arith::AddFOp, arith::AddIOp, arith::MaximumFOp, arith::MinimumFOp,
                                 arith::MaxNumFOp, arith::MaxSIOp, arith::MinSIOp>(user);
  return isKnown && user->hasOneUse() &&
                 op.getMatchingYieldValue(&output)->get() == user->getResult(0)
             ? user
             : nullptr;
}

bool isSupported(linalg::LinalgOp op) {
  for (OpOperand &operand : op->getOpOperands()) {
    if (op.isScalar(&operand))
      continue;
    Value view = skipCasts(operand.get());
    auto strided = view.getDefiningOp<memref::ReinterpretCastOp>();
    AffineMap map = op.getMatchingIndexingMap(&operand);
    if (!isFlat(strided ? strided.getSource() : view) || !map.isProjectedPermutation())
      return false;
    bool isReduced = map.getNumResults() < op.getNumLoops();
    if (op.isDpsInit(&operand) && isReduced &&
        (!findCombiner(op, operand) || map.getNumResults() != op.getNumParallelLoops()))
      return false;
  }
  auto check = [](Operation *inner) {
    auto load = dyn_cast<memref::LoadOp>(inner);
    bool isKnown = load ? isFlat(load.getMemRef())
                        : OpTrait::hasElementwiseMappableTraits(inner) ||
                              isa<arith::ConstantOp, memref::PrefetchOp, linalg::IndexOp,
                                  linalg::YieldOp, scf::IfOp, scf::ForOp, scf::YieldOp>(inner);
    return isKnown ? WalkResult::advance() : WalkResult::interrupt();
  };
  return op.getNumLoops() > 0 && !op.getBlock()->walk(check).wasInterrupted();
}

Address addressOf(ImplicitLocOpBuilder &b, linalg::LinalgOp op, OpOperand &operand,
                  MutableArrayRef<LoopNest::Loop> loops) {
  Address address{skipCasts(operand.get()), b.getIndexAttr(0),
                  SmallVector<OpFoldResult>(loops.size(), b.getIndexAttr(0))};
  if (op.isScalar(&operand))
    return address;
  SmallVector<OpFoldResult> sizes, strides{b.getIndexAttr(1)};
  if (auto strided = address.memory.getDefiningOp<memref::ReinterpretCastOp>()) {
    address.memory = strided.getSource();
    address.offset = strided.getMixedOffsets().front();
    sizes = strided.getMixedSizes();
    strides = strided.getMixedStrides();
  } else {
    sizes = memref::getMixedSizes(b, b.getLoc(), address.memory);
  }
  AffineMap map = op.getMatchingIndexingMap(&operand);
  for (unsigned axis = 0; axis < map.getNumResults(); ++axis) {
    address.strides[map.getDimPosition(axis)] = strides[axis];
    loops[map.getDimPosition(axis)].size =
        getValueOrCreateConstantIndexOp(b, b.getLoc(), sizes[axis]);
  }
  return address;
}

/// Joins the last two loops while they walk memory like one, so that short rows fill vectors.
void collapse(ImplicitLocOpBuilder &b, linalg::LinalgOp op, SmallVectorImpl<LoopNest::Loop> &loops,
              MutableArrayRef<Address> addresses) {
  uint64_t firstUnindexed = 0;
  op->walk([&](linalg::IndexOp index) {
    if (!index->use_empty())
      firstUnindexed = std::max(firstUnindexed, index.getDim() + 1);
  });
  while (loops.size() >= firstUnindexed + 2) {
    size_t outer = loops.size() - 2;
    OpFoldResult size = getAsOpFoldResult(loops.back().size);
    auto isSeamless = [&](const Address &address) {
      OpFoldResult step = address.strides.back();
      return (isZeroInteger(step) || isOneInteger(step)) &&
             isEqualConstantIntOrValue(address.strides[outer], isZeroInteger(step) ? step : size);
    };
    if (loops[outer].isReduction != loops.back().isReduction ||
        !llvm::all_of(addresses, isSeamless))
      return;
    loops[outer].size = b.createOrFold<arith::MulIOp>(loops[outer].size, loops.back().size);
    loops.pop_back();
    for (Address &address : addresses)
      address.strides.erase(address.strides.begin() + outer);
  }
}

bool isWriteOnly(Value memory) {
  return llvm::all_of(memory.getUses(), [](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<memref::ReinterpretCastOp, memref::CastOp>(user))
      return isWriteOnly(user->getResult(0));
    auto op = dyn_cast<linalg::LinalgOp>(user);
    return op ? !op.payloadUsesValueFromOperand(&use)
              : !hasEffect<MemoryEffects::Read>(user, use.get()) || isa<memref::PrefetchOp>(user);
  });
}

void findVaryingControl(LoopNest &nest) {
  SetVector<Value> varying;
  varying.insert(nest.body.getArguments().back());
  for (size_t i = 0; i < varying.size(); ++i)
    for (OpOperand &use : Value(varying[i]).getUses()) {
      Operation *user = use.getOwner();
      nest.hasVaryingBranch |= isa<scf::IfOp>(user);
      if (auto loop = dyn_cast<scf::ForOp>(user)) {
        nest.hasVaryingLoop |= use.getOperandNumber() < loop.getNumControlOperands();
        varying.insert_range(loop.getRegionIterArgs());
      }
      varying.insert_range((isa<scf::YieldOp>(user) ? user->getParentOp() : user)->getResults());
    }
}

void buildBlocks(LoopNest &nest, linalg::LinalgOp op, ArrayRef<Address> addresses) {
  ImplicitLocOpBuilder b(op.getLoc(), op.getContext()), update = b;
  b.setInsertionPointToEnd(&nest.body);
  update.setInsertionPointToEnd(&nest.update);
  for (size_t i = 0; i < nest.loops.size(); ++i)
    for (Block *block : {&nest.body, &nest.update})
      block->addArgument(b.getIndexType(), op.getLoc());

  IRMapping mapping;
  auto isReduced = [&](OpOperand &operand) {
    return op.isDpsInit(&operand) && findCombiner(op, operand) &&
           op.getMatchingIndexingMap(&operand).getNumResults() < op.getNumLoops();
  };
  SmallVector<Operation *> combiners;
  for (auto [operand, address] : llvm::zip_equal(op->getOpOperands(), addresses))
    if (BlockArgument argument = op.getMatchingBlockArgument(&operand); isReduced(operand))
      combiners.push_back(findCombiner(op, operand));
    else if (op.isScalar(&operand))
      mapping.map(argument, operand.get());
    else if (!argument.use_empty())
      mapping.map(argument, memref::LoadOp::create(b, address.memory,
                                                   address.at(b, nest.body.getArguments())));
  for (Operation &inner : op.getBlock()->without_terminator())
    if (!llvm::is_contained(combiners, &inner))
      b.clone(inner, mapping);
  nest.body.walk([&](linalg::IndexOp index) {
    if (!index->use_empty())
      index.replaceAllUsesWith(nest.body.getArgument(index.getDim()));
  });
  auto copyOf = [&](Value value) {
    auto index = value.getDefiningOp<linalg::IndexOp>();
    return index ? nest.body.getArgument(index.getDim()) : mapping.lookupOrDefault(value);
  };

  for (OpOperand &output : op.getDpsInitsMutable()) {
    const Address &address = addresses[output.getOperandNumber()];
    if (!isReduced(output)) {
      memref::StoreOp::create(b, copyOf(op.getMatchingYieldValue(&output)->get()), address.memory,
                              address.at(b, nest.body.getArguments()));
      continue;
    }
    Operation *combiner = findCombiner(op, output);
    bool isOldFirst = combiner->getOperand(0) == op.getMatchingBlockArgument(&output);
    Value term = copyOf(combiner->getOperand(isOldFirst ? 1 : 0));
    CombiningKind kind = linalg::getCombinerOpKind(combiner).value_or(CombiningKind::ADD);
    nest.reductions.push_back({term, kind});
    Value partial = nest.update.addArgument(term.getType(), op.getLoc());
    Value place = address.at(update, nest.update.getArguments());
    Value total =
        combine(update, kind, memref::LoadOp::create(update, address.memory, place), partial);
    memref::StoreOp::create(update, total, address.memory, place);
  }
  nest.body.walk([](linalg::IndexOp index) { index.erase(); });
}
} // namespace

void LoopNest::setIndex(Lanes &lanes, size_t loop, Value at) {
  lanes.set(body.getArgument(loop), at);
  lanes.set(update.getArgument(loop), at);
}

void LoopNest::spread(Lanes &lanes, Value first, int64_t count, Value remaining) {
  lanes.spread(body.getArguments().back(), first, count, remaining);
  lanes.spread(update.getArgument(loops.size() - 1), first, count);
}

SmallVector<Value> LoopNest::startAccumulators(ImplicitLocOpBuilder &b, int64_t width) {
  return llvm::map_to_vector(reductions, [&](const Reduction &reduction) -> Value {
    Type type = reduction.term.getType();
    return arith::ConstantOp::create(b,
                                     DenseElementsAttr::get(VectorType::get({width}, type),
                                                            neutralElement(reduction.kind, type)));
  });
}

SmallVector<Value> LoopNest::accumulate(ImplicitLocOpBuilder &b, Lanes &lanes,
                                        ValueRange accumulators) {
  lanes.emit(body);
  SmallVector<Value> next;
  for (auto [i, reduction] : llvm::enumerate(reductions)) {
    Value term = lanes.vectorOf(reduction.term);
    next.push_back(accumulators.empty() ? term : combine(b, reduction.kind, accumulators[i], term));
  }
  return next;
}

SmallVector<Value> LoopNest::fold(ImplicitLocOpBuilder &b, SmallVector<Value> accumulators,
                                  int64_t width) {
  for (auto [value, reduction] : llvm::zip(accumulators, reductions))
    for (int64_t half = cast<VectorType>(value.getType()).getNumElements() / 2; half >= width;
         half /= 2) {
      auto part = [&](int64_t first) {
        return vector::ShuffleOp::create(b, value, value,
                                         llvm::to_vector(llvm::seq(first, first + half)));
      };
      Value low = part(0);
      value = combine(b, reduction.kind, low, part(half));
    }
  return accumulators;
}

void LoopNest::addToMemory(Lanes lanes, ValueRange partials) {
  for (auto [argument, partial] :
       llvm::zip_equal(update.getArguments().drop_front(loops.size()), partials))
    lanes.set(argument, partial);
  lanes.emit(update);
}

std::unique_ptr<LoopNest> LoopNest::from(ImplicitLocOpBuilder &b, linalg::LinalgOp op) {
  if (!isSupported(op))
    return nullptr;
  auto nest = std::make_unique<LoopNest>();
  for (utils::IteratorType iterator : op.getIteratorTypesArray())
    nest->loops.push_back({{}, iterator == utils::IteratorType::reduction});
  SmallVector<Address> addresses;
  for (OpOperand &operand : op->getOpOperands())
    addresses.push_back(addressOf(b, op, operand, nest->loops));
  collapse(b, op, nest->loops, addresses);
  nest->isContiguous = llvm::all_of(addresses, [](const Address &address) {
    return isZeroInteger(address.strides.back()) || isOneInteger(address.strides.back());
  });
  for (auto [level, loop] : llvm::enumerate(nest->loops))
    for (const Address &address : addresses)
      loop.hasAdjacentRows |=
          isOneInteger(address.strides.back()) &&
          isEqualConstantIntOrValue(address.strides[level], nest->loops.back().size);
  buildBlocks(*nest, op, addresses);
  findVaryingControl(*nest);
  if (op.getNumDpsInits() == 1 && op.getNumReductionLoops() == 0 &&
      isOneInteger(addresses.back().strides.back()) &&
      isa<BlockArgument>(addresses.back().memory) && isWriteOnly(addresses.back().memory))
    nest->finalStore = cast<memref::StoreOp>(nest->body.back());
  return nest;
}

} // namespace rf
