#include "rf/Driver/Pipelines.h"

#include "mlir/Transforms/Passes.h"

#include <gtest/gtest.h>

namespace rf {
namespace {

TEST(Pipelines, ExtensionsRunAroundTheCorePipelineInTheirOrder) {
  extendPipeline(ExtensionPoint::Core,
                 [](mlir::OpPassManager &passes) { passes.addPass(mlir::createSCCPPass()); });
  extendPipeline(ExtensionPoint::Core, [](mlir::OpPassManager &passes) {
    passes.addPass(mlir::createTopologicalSortPass());
  });
  extendPipeline(ExtensionPoint::Surface, [](mlir::OpPassManager &passes) {
    passes.addPass(mlir::createStripDebugInfoPass());
  });
  mlir::OpPassManager passes("builtin.module");
  buildToCorePipeline(passes);
  std::string text;
  llvm::raw_string_ostream stream(text);
  passes.printAsTextualPipeline(stream);
  EXPECT_TRUE(text.starts_with("builtin.module(func.func(strip-debuginfo,rf-")) << text;
  EXPECT_TRUE(text.ends_with(",cse,sccp,topological-sort))")) << text;
}

} // namespace
} // namespace rf
