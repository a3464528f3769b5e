//===- Plugin.cpp - The dialect and the passes, for mlir-opt to load ------===//
#include "rf/Driver/Pipelines.h"
#include "rf/Version.h"

#include "mlir/Tools/Plugins/DialectPlugin.h"

extern "C" mlir::DialectPluginLibraryInfo mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "RF", RF_VERSION,
          [](mlir::DialectRegistry *registry) { rf::registerDialects(*registry); }};
}

extern "C" mlir::PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "RF", RF_VERSION, rf::registerPasses};
}
