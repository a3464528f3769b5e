#include "rf/Driver/Pipelines.h"

#include "rf/IR/Dialect.h"
#include "rf/Transforms/Passes.h"

#include "mlir/Pass/PassRegistry.h"
#include "mlir/Transforms/Passes.h"

namespace rf {

void registerDialects(DialectRegistry &registry) {
  registry.insert<RFDialect, func::FuncDialect>();
}

void buildToCorePipeline(OpPassManager &passes) {
  OpPassManager &functions = passes.nest<func::FuncOp>();
  functions.addPass(createCanonicalizeDims());
  functions.addPass(createExpandDerivedDims());
  functions.addPass(createInsertChecks());
  functions.addPass(createResolvePadding());
  functions.addPass(createDecompose());
  functions.addPass(createCSEPass());
}

void registerPasses() {
  registerTransformsPasses();
  PassPipelineRegistration<>("rf-to-core", "Lower surface ops to core ops", buildToCorePipeline);
}

} // namespace rf
