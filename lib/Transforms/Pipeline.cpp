#include "rf/Transforms/Passes.h"

namespace rf {

void addPassesThatRemovePadding(mlir::OpPassManager &functions) {
  functions.addPass(createExpandRecurrences());
  functions.addPass(createCanonicalizeDims());
  functions.addPass(createNormalizeLoops());
  functions.addPass(createAppendInPlace());
  functions.addPass(createIndexCaches());
  functions.addPass(createExpandDerivedDims());
  functions.addPass(createExpandViews());
  functions.addPass(createInsertChecks());
  functions.addPass(createResolvePadding());
}

} // namespace rf
