//===- CanonicalizeDims.cpp -----------------------------------------------===//
//
// 1. Derive each dim that is bound to the lengths of another from that one.
// 2. Shorten chains of derivations with constants.
// 3. Put dims with one normal form into a class.
// 4. Split each class into groups whose tags never meet, and give each group one tag and one value.
// 5. Start over if that has made more lengths equal.
// 6. Name the representative of each derivation that is left.
//
//===----------------------------------------------------------------------===//
#include "rf/Analysis/DimClasses.h"
#include "rf/IR/ProgramPass.h"
#include "rf/Transforms/Passes.h"
#include "rf/Transforms/TensorBuilder.h"

#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"

namespace rf {
#define GEN_PASS_DEF_CANONICALIZEDIMS
#include "rf/TransformsPasses.h.inc"

namespace {

void setDerivation(DeriveDimOp op, DeriveKind kind, Value base, int64_t constant) {
  op.setKind(kind);
  op.getDimsMutable().assign(base);
  op.removeLhsConstantAttr();
  op.setRhsConstant(constant);
}

std::optional<int64_t> constantOperand(DeriveDimOp op) {
  return op.getLhsConstant() ? op.getLhsConstant() : op.getRhsConstant();
}

/// Turns two steps with constants into one, if the normal form proves that right.
void shortenChain(DeriveDimOp op, DimClasses &classes) {
  auto inner = op.getDims().front().getDefiningOp<DeriveDimOp>();
  std::optional<int64_t> second = constantOperand(op);
  std::optional<int64_t> first = inner ? constantOperand(inner) : std::nullopt;
  if (!first || !second || tagOf(op).isStatic())
    return;
  using enum DeriveKind;
  Value base = inner.getDims().front();
  for (DeriveKind kind : {op.getKind(), inner.getKind()})
    for (DeriveKind merge : {Add, Sub, Mul, FloorDiv}) {
      int64_t constant = applyDerivation(merge, *first, *second).value_or(0);
      IntegerAttr operand = Builder(op).getI64IntegerAttr(constant);
      if (constant != 0 && classes.derive(kind, classes.get(base), classes.get(operand),
                                          /*isStatic=*/false) == classes.get(op.getResult()))
        return setDerivation(op, kind, base, constant);
    }
}

/// The dim whose lengths `tensor` holds by definition, or null.
Value findSizedDim(Value tensor) {
  Operation *op = tensor.getDefiningOp();
  if (!isa_and_nonnull<DimSizeOp, DimExtentOp>(op) ||
      elementTypeOf(tensor).getIntOrFloatBitWidth() < 32)
    return {};
  DimAttr dim = tagOf(op->getOperand(0));
  return dim.isStatic() || (isa<DimExtentOp>(op) && dim.isRagged()) ? Value() : op->getOperand(0);
}

/// Turns each rf.bind_dim of lengths that a dim already has into a copy of that dim, and says
/// whether there was one.
bool deriveRepeatedBindings(func::FuncOp function) {
  if (opsOf<BindDimOp>(function).empty())
    return false;
  IRRewriter rewriter(function);
  DominanceInfo dominance(function);
  eliminateCommonSubExpressions(rewriter, dominance, function);
  DenseMap<Value, Value> bound;
  bool hasChanged = false;
  for (auto bind : opsOf<BindDimOp>(function)) {
    Value original = findSizedDim(bind.getLengths());
    if (!original) {
      Value &first = bound[bind.getLengths()];
      original = first = first && isAvailableAt(first, bind) ? first : bind;
    }
    if (original == bind)
      continue;
    rewriter.setInsertionPoint(bind);
    rewriter.replaceOpWithNewOp<DeriveDimOp>(bind, bind.getType(), DeriveKind::Mul, original,
                                             IntegerAttr(), rewriter.getI64IntegerAttr(1),
                                             DimAttr());
    hasChanged = true;
  }
  return hasChanged;
}

/// For each tag, the places in which it appears. Tags that share a place are different axes there.
/// `per` dims count, as merging one with an axis would change where the ragged dim ends.
DenseMap<DimAttr, DenseSet<unsigned>> findPlaces(func::FuncOp function) {
  DenseMap<DimAttr, DenseSet<unsigned>> places;
  unsigned count = 0;
  auto addPlace = [&](DimsRef dims) {
    for (DimAttr dim : withAncestors(dims))
      places[dim].insert(count);
    ++count;
  };
  for (Block *block : blocksOf(function))
    for (BlockArgument argument : block->getArguments())
      addPlace(axesOf(argument));
  function.walk([&](Operation *op) {
    if (isa<func::FuncOp, func::ReturnOp, PauseOp, GradientOp>(op))
      return;
    Dims dims = unite(uniteDims(op->getOperands()), uniteDims(op->getResults()));
    for (Value result : op->getResults())
      if (!isTensor(result))
        dims = unite(dims, tagOf(result).getPer());
    TypeSwitch<Operation *>(op).Case<NumElementsOp, MaskedFractionOp>(
        [&](auto query) { dims = unite(dims, toDims(query.getShape())); });
    addPlace(dims);
  });
  return places;
}

/// Dims that get one tag. The first one dominates the others.
struct Group {
  SmallVector<Value> members;
  DenseSet<unsigned> places;
  bool hasInput = false;
};

class Merger {
public:
  explicit Merger(func::FuncOp function)
      : function(function), places(findPlaces(function)),
        inputDims(uniteDims(function.getArguments())),
        outputDims(uniteDims(function.front().getTerminator()->getOperands())) {}

  void add(Value dim, const DimClasses::Form &form) {
    SmallVector<const void *> per;
    for (DimAttr parent : tagOf(dim).getPer())
      per.push_back(parent.getAsOpaquePointer());
    llvm::sort(per);
    std::vector<Group> &groups = classes[{form, tagOf(dim).isStatic(), per}];
    const DenseSet<unsigned> &own = places[tagOf(dim)];
    auto derive = dim.getDefiningOp<DeriveDimOp>();
    bool isInput = llvm::is_contained(inputDims, tagOf(dim));
    auto isKnown = [&](const Group &other) {
      return derive && isAvailableAt(other.members.front(), derive);
    };
    auto group = llvm::find_if(groups, [&](const Group &candidate) {
      return isKnown(candidate) && !(isInput && candidate.hasInput) &&
             llvm::none_of(own, [&](unsigned at) { return candidate.places.contains(at); });
    });
    if (group == groups.end()) {
      // A second tag for known lengths copies them, which costs nothing at run time.
      if (auto equal = llvm::find_if(groups, isKnown);
          equal != groups.end() && !tagOf(dim).isStatic())
        copies.emplace_back(derive, equal->members.front());
      group = groups.emplace(groups.end());
    }
    group->members.push_back(dim);
    group->places.insert_range(own);
    group->hasInput |= isInput;
  }

  void apply() {
    for (auto [derive, original] : copies)
      setDerivation(derive, DeriveKind::Mul, original, 1);
    DenseMap<DimAttr, DimAttr> survivors;
    for (auto &[key, groups] : classes)
      for (Group &group : groups) {
        DimAttr survivor = chooseSurvivor(group);
        for (Value member : group.members)
          if (tagOf(member) != survivor)
            survivors[tagOf(member)] = survivor;
        for (Value member : llvm::drop_begin(group.members)) {
          member.replaceAllUsesWith(group.members.front());
          member.getDefiningOp()->erase();
        }
      }
    substitute(survivors);
  }

private:
  DimAttr chooseSurvivor(const Group &group) {
    Dims tags = llvm::map_to_vector<6>(group.members, tagOf);
    if (isa<BlockArgument>(group.members.front()))
      return tags.front();
    for (const Dims &signature : {inputDims, outputDims})
      if (Dims found = intersect(tags, signature); !found.empty())
        return chooseRepresentative(found);
    return chooseRepresentative(tags);
  }

  void substitute(DenseMap<DimAttr, DimAttr> &survivors) {
    if (survivors.empty())
      return;
    FreshDims fresh(function);
    DenseMap<DimAttr, DimAttr> renamed;
    std::function<DimAttr(DimAttr)> rename = [&](DimAttr dim) {
      dim = survivors.lookup_or(dim, dim);
      if (DimAttr known = renamed.lookup(dim))
        return known;
      Dims per = llvm::map_to_vector<6>(dim.getPer(), rename);
      DimAttr result = DimsRef(per) == dim.getPer() ? dim : fresh.like(dim, per);
      return renamed[dim] = result;
    };
    replaceDims(function, rename);
  }

  func::FuncOp function;
  DenseMap<DimAttr, DenseSet<unsigned>> places;
  Dims inputDims, outputDims;
  std::map<std::tuple<DimClasses::Form, bool, SmallVector<const void *>>, std::vector<Group>>
      classes;
  SmallVector<std::pair<DeriveDimOp, Value>> copies;
};

void mergeEqualDims(func::FuncOp function) {
  DimClasses classes;
  SmallVector<Value> dims;
  DenseMap<DimAttr, Value> statics;
  for (Value dim : dimValuesOf(function)) {
    Operation *op = dim.getDefiningOp();
    // A static dim may have several values; one is enough.
    if (Value &first = statics[tagOf(dim)]; first && isAvailableAt(first, op)) {
      dim.replaceAllUsesWith(first);
      op->erase();
      continue;
    }
    statics[tagOf(dim)] = dim;
    classes.get(dim);
    if (auto derive = dyn_cast_or_null<DeriveDimOp>(op))
      shortenChain(derive, classes);
    dims.push_back(dim);
  }

  Merger merger(function);
  for (Value dim : dims)
    merger.add(dim, classes.get(dim));
  merger.apply();
  eraseDeadOps(function);
}

struct CanonicalizeDims final : ProgramPass<impl::CanonicalizeDimsBase<CanonicalizeDims>> {
  void runOnProgram(func::FuncOp function) override {
    deriveRepeatedBindings(function);
    do
      mergeEqualDims(function);
    while (deriveRepeatedBindings(function));

    for (auto derive : opsOf<DeriveDimOp>(function))
      if (llvm::is_contained({DeriveKind::Sub, DeriveKind::SubLeft}, derive.getKind()) &&
          derive.getLhs() == derive.getRhs())
        derive.removeFromAttr(); // T - T is a constant, which no dim represents.
      else
        derive.setFromAttr(chooseRepresentative(llvm::map_to_vector<6>(derive.getDims(), tagOf)));
  }
};
} // namespace
} // namespace rf
