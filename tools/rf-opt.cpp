//===- rf-opt.cpp - Runs passes on a program ------------------------------===//
#include "rf/Driver/Pipelines.h"

#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

int main(int argc, char **argv) {
  mlir::DialectRegistry registry;
  rf::registerDialects(registry);
  rf::registerPasses();
  mlir::registerTransformsPasses();
  return mlir::asMainReturnCode(
      mlir::MlirOptMain(argc, argv, "Runs passes on RETURNN frontend programs\n", registry));
}
