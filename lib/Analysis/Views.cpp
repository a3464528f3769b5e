#include "rf/Analysis/Views.h"

#include "rf/IR/Blocks.h"
#include "rf/IR/DTypes.h"
#include "rf/IR/Signature.h"

namespace rf {

using enum ElementwiseKind;

/// Bounds the work on a graph in which terms are shared.
constexpr size_t kMostOps = 64;

static std::optional<int64_t> integerOf(Value tensor) {
  auto number = dyn_cast_or_null<IntegerAttr>(getSplat(tensor));
  if (!number || number.getType().getIntOrFloatBitWidth() < 32)
    return std::nullopt;
  return number.getValue().getSExtValue();
}

static DimAttr positionIn(Value tensor) {
  Type type = elementTypeOf(tensor);
  bool isExact = isInt(type) && type.getIntOrFloatBitWidth() >= 32;
  return isExact && tensor.getDefiningOp<IotaOp>() ? dimsOf(tensor).front() : DimAttr();
}

LinearIndex::LinearIndex(Value indices) {
  add(indices, 1);
  steps.remove_if([](const auto &step) { return step.second == 0; });
}

void LinearIndex::add(Value term, uint64_t factor) {
  term = skipTransposes(term);
  if (std::optional<int64_t> number = integerOf(term)) {
    constant = static_cast<int64_t>(constant + (factor * *number));
    return;
  }
  if (DimAttr dim = positionIn(term)) {
    steps[dim] = static_cast<int64_t>(steps[dim] + factor);
    return;
  }
  auto op = term.getDefiningOp<ElementwiseOp>();
  auto isInteger = [](Value operand) { return isInt(elementTypeOf(operand)); };
  if (op && ops.size() < kMostOps && elementTypeOf(term).isInteger(64) &&
      llvm::all_of(op->getOperands(), isInteger)) {
    ElementwiseKind kind = op.getKind();
    if (kind == Add || kind == Sub || kind == Neg || kind == Cast) {
      ops.push_back(op);
      add(op->getOperand(0), kind == Neg ? -factor : factor);
      if (op->getNumOperands() == 2)
        add(op->getOperand(1), kind == Sub ? -factor : factor);
      return;
    }
    for (unsigned side = 0; kind == Mul && side < 2; ++side)
      if (std::optional<int64_t> number = integerOf(op->getOperand(side))) {
        ops.push_back(op);
        return add(op->getOperand(1 - side), factor * *number);
      }
  }
  others.emplace_back(term, static_cast<int64_t>(factor));
}

Dims LinearIndex::indirectDims() const {
  Dims dims;
  for (auto [tensor, factor] : others)
    dims = unite(dims, dimsOf(tensor));
  return dims;
}

/// Steps from `x kind number` to x, if that is what `tensor` is.
static bool strip(Value &tensor, ElementwiseKind kind, int64_t number) {
  auto op = tensor.getDefiningOp<CombineOp>();
  if (!op || op.getKind() != kind || integerOf(op.getRhs()) != number ||
      !elementTypeOf(op).isInteger(64))
    return false;
  tensor = op.getLhs();
  return true;
}

DimAttr matchMerge(GatherOp op) {
  Dims along = toDims(op.getAlong());
  if (op.getBounds() != GatherBounds::InBounds || along.size() < 2 ||
      !areStatic(DimsRef(along).drop_front()) || staticVolume(along) == 0)
    return {};
  DimAttr merged;
  for (const auto &[axis, dim, operand] : llvm::enumerate(along, op.getIndices())) {
    Value index = operand;
    int64_t inner = staticVolume(DimsRef(along).drop_front(axis + 1));
    if ((axis > 0 && !strip(index, Mod, dim.getSize().value_or(0))) ||
        (!strip(index, FloorDiv, inner) && inner != 1) || !positionIn(index) ||
        (merged && merged != positionIn(index)))
      return {};
    merged = positionIn(index);
  }
  return llvm::is_contained(dimsOf(op.getSource()), merged) ? DimAttr() : merged;
}

DimAttr matchFlatMerge(GatherOp op) {
  Dims along = withoutUnitDims(toDims(op.getAlong()));
  DimsRef dims = dimsOf(op.getSource());
  // A kernel lays out its own values as it likes.
  Operation *source = op.getSource().getDefiningOp();
  bool isLocal = source && isa<KernelOp>(source->getParentOp());
  bool isFlat = !along.empty() && !isInlined(source) && !isLocal && isRunIn(along, dims) &&
                llvm::none_of(along, [&](DimAttr dim) { return boundsAnother(dim, dims); });
  return isFlat ? matchMerge(op) : DimAttr();
}

Renamed::Renamed(Value outer) : tensor(outer), dims(dimsOf(outer)) {
  while (isa_and_nonnull<TransposeOp, GatherOp>(tensor.getDefiningOp())) {
    Value source = tensor.getDefiningOp()->getOperand(0);
    Dims inner(dimsOf(source));
    if (auto gather = tensor.getDefiningOp<GatherOp>())
      for (auto [dim, indices] : llvm::zip_equal(toDims(gather.getAlong()), gather.getIndices())) {
        DimAttr name = positionIn(indices);
        if (!name || !dim.isStatic() || name.getSize() != dim.getSize() ||
            inner.size() != dims.size() || boundsAnother(dim, dimsOf(source)) ||
            boundsAnother(name, dimsOf(tensor)))
          return;
        inner[llvm::find(dimsOf(source), dim) - dimsOf(source).begin()] = name;
      }
    for (DimAttr &dim : inner)
      dim = dims[llvm::find(dimsOf(tensor), dim) - dimsOf(tensor).begin()];
    dims = inner;
    tensor = source;
  }
}

DimAttr Renamed::toSource(DimAttr dim) const {
  return dimsOf(tensor)[llvm::find(dims, dim) - dims.begin()];
}

Dims withoutUnitDims(DimsRef dims) {
  return llvm::filter_to_vector<6>(dims, [](DimAttr dim) { return dim.getSize() != 1; });
}

bool isRunIn(DimsRef run, DimsRef order) {
  Dims part = withoutUnitDims(run), whole = withoutUnitDims(order);
  return part.empty() || !std::ranges::search(whole, part).empty();
}

int64_t staticVolume(DimsRef dims) {
  uint64_t volume = 1;
  for (DimAttr dim : dims)
    volume = llvm::SaturatingMultiply<uint64_t>(volume, dim.getSize().value_or(1));
  return static_cast<int64_t>(std::min(volume, uint64_t{1} << 62));
}

bool areStatic(DimsRef dims) { return llvm::all_of(dims, std::mem_fn(&DimAttr::isStatic)); }

Value skipTransposes(Value tensor) {
  while (auto transpose = tensor.getDefiningOp<TransposeOp>())
    tensor = transpose.getSource();
  return tensor;
}

DenseSet<Value> findConstants(func::FuncOp function) {
  DenseSet<Value> constants;
  constants.insert_range(llvm::make_filter_range(function.getArguments(), isConstantWeight));
  for (Operation *op : opsOf(function))
    if (!isa<CumsumOp, SortOp, SearchSortedOp, PauseOp>(op) && !isControl(op) &&
        llvm::all_of(op->getOperands(), [&](Value value) { return constants.contains(value); }))
      for (Value result : op->getResults())
        if (isTensor(result) ? areStatic(dimsOf(result)) : tagOf(result).isStatic())
          constants.insert(result);
  return constants;
}

} // namespace rf
