#include "Layouts.h"

#include "StoredValues.h"
#include "rf/Analysis/Products.h"
#include "rf/Analysis/Views.h"
#include "rf/IR/Blocks.h"
#include "rf/Kernels/Stage.h"

namespace rf {

static void moveInward(Value tensor, DimsRef inner) {
  TensorType type = typeOf(tensor);
  Dims last = intersect(inner, type.getDims());
  tensor.setType(TensorType::get(type.getContext(), unite(subtract(type.getDims(), last), last),
                                 type.getElementType(), type.getSparseDim()));
}

/// Of equals, a product's result wins, as it cannot be read in another order at the same speed.
static const Read *findLargest(const Stage &stage) {
  auto rank = [](const Read &read) {
    Dims dims = read.varyingDims();
    return std::tuple(llvm::count_if(dims, [](DimAttr dim) { return !dim.isStatic(); }),
                      staticVolume(dims), isProduct(read.tensor.getDefiningOp()));
  };
  return stage.reads.empty() ? nullptr
                             : llvm::max_element(stage.reads, [&](const Read &a, const Read &b) {
                                 return rank(a) < rank(b);
                               });
}

/// A small parameter that all frames share, such as a depthwise filter under `jit`, is copied if
/// vectors along `inner` could not load it.
static void alignParameter(const Read &read, DimAttr inner) {
  constexpr int64_t kSmall = 1 << 18;
  Value tensor = read.tensor;
  const auto *axis = llvm::find_if(
      read.axes, [&](const AxisIndex &index) { return llvm::is_contained(index.unit, inner); });
  if (!isa<BlockArgument>(tensor) || findCarrier(tensor) || !areStatic(dimsOf(tensor)) ||
      staticVolume(dimsOf(tensor)) > kSmall || axis == read.axes.end() ||
      llvm::is_contained(read.contiguousDims(), inner) || read.isMerged)
    return;
  // An earlier read of the same stage may have handed all readers to its copy.
  if (llvm::none_of(tensor.getUsers(), isInlined))
    return;
  KeepOp copy = keepAfter(tensor, tensor.getType());
  moveInward(copy, dimsOf(tensor)[axis - read.axes.begin()]);
  tensor.replaceUsesWithIf(copy, [](OpOperand &use) { return isInlined(use.getOwner()); });
}

void chooseLayouts(Block &block, const DenseSet<Operation *> &fixed,
                   const DenseSet<Value> &constants) {
  auto isFree = [&](Operation *op) {
    return isStored(op) && !fixed.contains(op) && !isReadByHost(op->getResult(0));
  };
  DenseSet<Value> settled;
  for (Operation *op : opsOf(block)) {
    if (auto matmul = dyn_cast<MatmulOp>(op)) {
      if (std::optional<MatmulLayout> layout = MatmulLayout::of(matmul))
        moveInward(matmul, layout->resultOrder());
    } else if (auto attention = dyn_cast<AttentionOp>(op)) {
      if (std::optional<AttentionLayout> layout = AttentionLayout::of(attention))
        moveInward(attention, layout->resultOrder());
    } else if (isStored(op)) {
      Stage stage(op);
      const Read *largest = findLargest(stage);
      if (!largest)
        continue;
      Dims order = largest->varyingDims();
      if (isFree(op) && isSubset(withoutUnitDims(dimsOf(stage.result())), order))
        moveInward(stage.result(), order);
      for (const Read &read : stage.reads)
        if (!areStatic(order) && !constants.contains(read.tensor))
          alignParameter(read, withoutUnitDims(order).back());
      // A constant follows its first reader instead, as a filter does the frames.
      for (const Read &read : stage.reads)
        if (constants.contains(read.tensor) && !constants.contains(stage.result()) &&
            read.gathered.empty() && isFree(read.tensor.getDefiningOp()) &&
            settled.insert(read.tensor).second)
          moveInward(read.tensor, order);
    }
  }
}

} // namespace rf
