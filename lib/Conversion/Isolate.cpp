#include "rf/Conversion/Isolate.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/RegionUtils.h"

namespace rf {
using namespace mlir;

SmallVector<Value> copyConstantsInto(Region &region) {
  auto start = OpBuilder::atBlockBegin(&region.front());
  DenseMap<Value, Value> copies;
  SetVector<Value> others;
  region.walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands()) {
      Value value = use.get();
      if (region.isAncestor(value.getParentRegion()))
        continue;
      if (!matchPattern(value, m_Constant())) {
        others.insert(value);
        continue;
      }
      if (!copies.contains(value))
        copies[value] = start.clone(*value.getDefiningOp())->getResult(0);
      use.set(copies[value]);
    }
  });
  return others.takeVector();
}

} // namespace rf
