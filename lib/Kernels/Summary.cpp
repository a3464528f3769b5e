#include "rf/Kernels/Summary.h"

#include "rf/Analysis/Products.h"
#include "rf/IR/DTypes.h"
#include "rf/Kernels/Stage.h"

#include "mlir/Transforms/RegionUtils.h"
#include "llvm/ADT/MapVector.h"
#include "llvm/ADT/StringExtras.h"

namespace rf {

bool isLaunched(Operation *op) {
  if (auto kernel = dyn_cast<KernelOp>(op))
    return !kernel.getAtLoad();
  return isa<BucketizeOp, CumsumOp, SortOp, SearchSortedOp, AppendOp>(op);
}

SetVector<Value> readBy(Operation *op) {
  SetVector<Value> values(llvm::from_range, op->getOperands());
  if (isa<KernelOp>(op))
    getUsedValuesDefinedAbove(op->getRegions(), values);
  return values;
}

/// The ops that lead to the results, in their order. Indices and conditions are left out.
static SmallVector<Operation *> findValueOps(KernelOp kernel) {
  SmallVector<Operation *> found;
  DenseSet<Value> needed(llvm::from_range, kernel.getBody()->getTerminator()->getOperands());
  for (Operation &op : llvm::reverse(kernel.getBody()->without_terminator())) {
    if (!needed.contains(op.getResult(0)))
      continue;
    found.push_back(&op);
    ValueRange operands = op.getOperands();
    needed.insert_range(isa<GatherOp>(op)  ? operands.take_front()
                        : isa<WhereOp>(op) ? operands.drop_front()
                                           : operands);
  }
  std::ranges::reverse(found);
  return found;
}

static StringRef nameInSummary(Operation *op) {
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return reduce.getMode() == ReduceMode::MaxNum ? "max" : stringifyEnum(reduce.getMode());
  if (auto elementwise = dyn_cast<ElementwiseOp>(op))
    return stringifyEnum(elementwise.getKind());
  return op->getName().stripDialect();
}

/// How well an op stands for its kernel. At 0 it only moves data.
static int prominenceOf(Operation *op) {
  return TypeSwitch<Operation *, int>(op)
      .Case([](AttentionOp) { return 5; })
      .Case([](MatmulOp) { return 4; })
      .Case([](ReduceOp) { return 3; })
      .Case([](ElementwiseOp) { return 2; })
      .Case<GatherOp, IotaOp, DimSizeOp, DimExtentOp>([](auto) { return 1; })
      .Default(0);
}

KernelSummary::KernelSummary(Operation *kernel) {
  constexpr size_t kMostNames = 5;
  Operation *chief = kernel;
  ops = kernel->getName().stripDialect();
  if (auto fused = dyn_cast<KernelOp>(kernel)) {
    SmallVector<Operation *> values = findValueOps(fused);
    chief = *llvm::max_element(llvm::reverse(values), [](Operation *a, Operation *b) {
      return prominenceOf(a) < prominenceOf(b);
    });
    llvm::SmallSetVector<StringRef, 8> names;
    for (Operation *op : values)
      if (op == chief || prominenceOf(op) >= std::clamp(prominenceOf(chief), 1, 2))
        names.insert(prominenceOf(op) > 0 ? nameInSummary(op) : "copy");
    SmallVector<StringRef> shown(names.getArrayRef().take_front(kMostNames));
    if (names.size() > kMostNames) {
      if (!llvm::is_contained(shown, nameInSummary(chief)))
        shown.back() = nameInSummary(chief);
      shown.push_back("...");
    }
    ops = llvm::join(shown, ", ");
  }
  if (auto named = chief->getLoc()->findInstanceOf<NameLoc>())
    module = named.getName().str();
  location = StringRef(describeLocation(chief->getLoc())).rtrim(": ");
}

static int64_t bytesPerElement(Value tensor) {
  return llvm::divideCeil(elementTypeOf(tensor).getIntOrFloatBitWidth(), 8);
}

SmallVector<WorkTerm, 0> countFlops(Operation *kernel) {
  llvm::MapVector<Operation *, Dims> spaces;
  kernel->walk([&](Operation *op) {
    if (isProduct(op))
      spaces[op] = uniteDims(op->getOperands());
  });
  // Of a product that is read through a shift, attention computes one column for each key.
  kernel->walk([&](AttentionOp attention) {
    if (std::optional<AttentionLayout> layout = AttentionLayout::of(attention))
      for (const ScoreProduct &product : layout->findProducts(attention))
        spaces[product.op] = unite(subtract(spaces[product.op], product.column), layout->key);
  });
  SmallVector<WorkTerm, 0> terms;
  for (auto &[op, dims] : spaces)
    terms.push_back({2, dims, std::nullopt});
  return terms;
}

SmallVector<WorkTerm, 0> countBytes(Operation *kernel) {
  llvm::MapVector<Value, std::optional<Dims>> limits;
  if (auto append = dyn_cast<AppendOp>(kernel))
    return {{2 * bytesPerElement(append.getTail()), Dims(dimsOf(append.getTail())), std::nullopt}};
  for (Value value : llvm::concat<Value>(kernel->getOperands(), kernel->getResults()))
    if (isTensor(value))
      limits[value] = std::nullopt;
  kernel->walk([&](Operation *op) {
    if (!isStored(op))
      return;
    for (const Read &read : Stage(op).reads) {
      if (kernel->isAncestor(Value(read.tensor).getParentBlock()->getParentOp()))
        continue;
      // A gather, as from an embedding table, may leave most of its source unread.
      if (read.gathered.empty())
        limits[read.tensor] = std::nullopt;
      else
        limits.insert({read.tensor, read.varyingDims()});
    }
  });
  SmallVector<WorkTerm, 0> terms;
  for (auto &[tensor, limit] : limits)
    terms.push_back({bytesPerElement(tensor), Dims(dimsOf(tensor)), limit});
  return terms;
}

} // namespace rf
