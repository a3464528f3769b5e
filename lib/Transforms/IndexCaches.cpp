#include "rf/Analysis/Loops.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/ProgramPass.h"
#include "rf/Transforms/Passes.h"
#include "rf/Transforms/TensorBuilder.h"

namespace rf {
#define GEN_PASS_DEF_INDEXCACHES
#include "rf/TransformsPasses.h.inc"

namespace {

/// Shorter rows are moved as fast as their indices.
constexpr int64_t kShortestRow = 16;

/// A carried tensor whose next value is `reorder` of `append`.
struct Cache {
  BlockArgument argument;
  AppendOp append;
  GatherOp reorder;
  DimAttr beam;
  /// The dims of the argument that the order varies over, the beam included.
  Dims indexDims;
};

std::optional<Cache> matchCache(const TensorBuilder &b, WhileOp loop, BlockArgument argument) {
  auto reorder = skipTransposes(loop.getNext()[argument.getArgNumber()]).getDefiningOp<GatherOp>();
  if (!reorder || reorder.getAlong().size() != 1 || reorder.getBounds() != GatherBounds::Checked)
    return std::nullopt;
  auto append = skipTransposes(reorder.getSource()).getDefiningOp<AppendOp>();
  if (!append || append.getSource() != argument || !findGrownArgument(append))
    return std::nullopt;

  ValueRange arguments = loop.getBody()->getArguments();
  DimAttr beam = toDims(reorder.getAlong())[0], history = toDims(append.getAlong())[0];
  DimAttr first = carryDims(beam, arguments, loop.getInitial())[0];
  DimAttr next = carryDims(beam, arguments, loop.getNext())[0];
  auto isKnownBefore = [&](DimAttr dim) {
    return dim.isStatic() || !isDefinedIn(b.binderOf(dim), loop);
  };
  Dims shared = subtract(dimsOf(reorder.getIndices()[0]), next);
  Dims kept = subtract(dimsOf(argument), {history, beam});
  Dims outer = withAncestors(unite(shared, history.getPer()));
  bool hasChildren =
      llvm::any_of(unite(dimsOf(argument), toDims(append.getAlong())), [&](DimAttr dim) {
        return llvm::is_contained(withAncestors(dim.getPer()), beam);
      });
  if (beam.isRagged() || hasChildren || !llvm::is_contained(dimsOf(argument), beam) ||
      carryDims(history, arguments, loop.getNext()) != toDims(append.getInto()) ||
      !llvm::all_of(unite(kept, {first, next}), isKnownBefore) || !isSubset(outer, kept) ||
      staticVolume(subtract(kept, outer)) < kShortestRow)
    return std::nullopt;
  return Cache{argument, append, reorder, beam, unite(unite(history, outer), beam)};
}

TensorType withDim(Value tensor, DimAttr old, DimAttr now) {
  Dims dims(dimsOf(tensor));
  llvm::replace(dims, old, now);
  return TensorType::get(dims, elementTypeOf(tensor));
}

/// Gives `tensor` slots in place of its beam, and has its readers look them up.
void readThrough(TensorBuilder &b, Value tensor, Value slots, DimAttr beam, DimAttr slot,
                 Operation *except = nullptr) {
  Type before = tensor.getType();
  tensor.setType(withDim(tensor, beam, slot));
  Value view = b.gather(tensor, slots, slot, GatherBounds::InBounds);
  view.setType(before);
  tensor.replaceUsesWithIf(view, [&](OpOperand &use) {
    return use.getOwner() != view.getDefiningOp() &&
           (use.getOwner() != except || use.getOperandNumber() > 0);
  });
}

/// Makes the loop carry the slots too, though it has no result for them yet. Gives their dim.
DimAttr addSlots(TensorBuilder &b, WhileOp loop, Cache cache) {
  Block &body = *loop.getBody();
  Operation *yield = body.getTerminator();
  unsigned index = cache.argument.getArgNumber();
  auto under = [&](DimsRef dims, ValueRange others) {
    return carryDims(dims, body.getArguments(), others);
  };
  DimAttr first = under(cache.beam, loop.getInitial())[0],
          next = under(cache.beam, loop.getNext())[0];
  Type word = b.getI32Type();

  b.moveTo(loop);
  DimAttr slot =
      areStatic({first, next})
          ? b.fresh.createStatic("slot", std::max(staticVolume(first), staticVolume(next)))
          : b.fresh.create("slot", {});
  if (!slot.isStatic())
    b.bind(slot, b.apply(ElementwiseKind::Maximum, {b.extent(first), b.extent(next)}));
  loop.getInitialMutable()[index].set(
      b.relabel(loop.getInitial()[index], first, slot, GatherBounds::Unchecked));
  loop.getInitialMutable().append(
      b.expandTo(b.iota(first, word), under(cache.indexDims, loop.getInitial())));
  Value slots = body.addArgument(TensorType::get(cache.indexDims, word), loop.getLoc());
  b.setInsertionPointToStart(&body);
  readThrough(b, cache.argument, slots, cache.beam, slot, cache.append);

  AppendOp append = cache.append;
  b.moveTo(append);
  Dims rest(DimsRef(cache.indexDims).drop_front()), along = toDims(append.getAlong());
  append.getTailMutable().set(
      b.relabel(append.getTail(), cache.beam, slot, GatherBounds::Unchecked));
  Value own = b.expandTo(b.iota(cache.beam, word), unite(DimsRef(along).drop_front(), rest));
  Value longer =
      AppendOp::create(b, TensorType::get(unite(toDims(append.getInto()), rest), word), slots, own,
                       append.getAlong(), append.getInto(), append.getDims());
  b.setInsertionPointAfter(append);
  readThrough(b, append, longer, cache.beam, slot);

  b.moveTo(cache.reorder);
  yield->setOperand(index + 1, append);
  yield->insertOperands(yield->getNumOperands(), b.gather(longer, cache.reorder.getIndices(),
                                                          cache.beam, GatherBounds::Checked));
  return slot;
}

void indexCaches(func::FuncOp function, WhileOp loop) {
  TensorBuilder b(function);
  SmallVector<std::pair<Cache, DimAttr>> caches;
  SmallVector<Type> types(loop.getResultTypes());
  for (unsigned i : llvm::seq(loop.getNumResults()))
    if (std::optional<Cache> cache = matchCache(b, loop, loop.getBody()->getArgument(i))) {
      caches.emplace_back(*cache, addSlots(b, loop, *cache));
      types.push_back(TensorType::get(
          carryDims(cache->indexDims, loop.getBody()->getArguments(), loop.getResults()),
          b.getI32Type()));
    }
  if (caches.empty())
    return;

  b.moveTo(loop);
  auto wider =
      WhileOp::create(b, types, loop.getCondition(), loop.getInitial(), DenseI64ArrayAttr());
  wider.getRegion().takeBody(loop.getRegion());
  loop->replaceAllUsesWith(wider.getResults().drop_back(caches.size()));
  for (auto [entry, slots] : llvm::zip_equal(caches, wider.getResults().take_back(caches.size())))
    readThrough(b, wider.getResult(entry.first.argument.getArgNumber()), slots,
                dimsOf(slots).back(), entry.second);
  loop.erase();
}

struct IndexCaches final : ProgramPass<impl::IndexCachesBase<IndexCaches>> {
  void runOnProgram(func::FuncOp function) override {
    for (WhileOp loop : opsOf<WhileOp>(function))
      indexCaches(function, loop);
    eraseDeadOps(function);
  }
};

} // namespace
} // namespace rf
