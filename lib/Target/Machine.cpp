#include "rf/Target/Machine.h"

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/TargetSelect.h"

#include <mutex>

namespace rf {
using namespace llvm;

std::unique_ptr<TargetMachine> createMachine(const Triple &triple, StringRef cpu,
                                             StringRef features) {
  static std::once_flag once;
  std::call_once(once, [] {
  // A static link takes in each backend that is named here.
#define RF_INITIALIZE(backend)                                                                     \
  LLVMInitialize##backend##TargetInfo();                                                           \
  LLVMInitialize##backend##Target();                                                               \
  LLVMInitialize##backend##TargetMC();                                                             \
  LLVMInitialize##backend##AsmPrinter()
    RF_INITIALIZE(AArch64);
    RF_INITIALIZE(NVPTX);
    RF_INITIALIZE(X86);
#undef RF_INITIALIZE
  });
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  return std::unique_ptr<TargetMachine>(
      target ? target->createTargetMachine(triple, cpu, features, TargetOptions(), Reloc::PIC_)
             : nullptr);
}

void runPasses(Module &module, TargetMachine &machine, StringRef pipeline) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder(&machine);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  ModulePassManager passes;
  cantFail(builder.parsePassPipeline(passes, pipeline));
  passes.run(module, modules);
}

std::string emitCode(Module &module, TargetMachine &machine, CodeGenFileType type) {
  SmallString<0> bytes;
  raw_svector_ostream stream(bytes);
  {
    legacy::PassManager passes; // Its end flushes assembly text.
    machine.addPassesToEmitFile(passes, stream, nullptr, type);
    passes.run(module);
  }
  return bytes.str().str();
}

} // namespace rf
