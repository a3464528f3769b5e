#include "rf/Target/CPU/Processor.h"

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/SmallVectorMemoryBuffer.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"
#include "llvm/TargetParser/X86TargetParser.h"

#include <mutex>

namespace rf {
using namespace llvm;

static TargetMachine *createMachine(const Triple &triple, StringRef cpu, StringRef features) {
  static std::once_flag once;
  std::call_once(once, [] {
    InitializeAllTargetInfos();
    InitializeAllTargets();
    InitializeAllTargetMCs();
    InitializeAllAsmPrinters();
  });
  std::string error;
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  return target ? target->createTargetMachine(triple, cpu, features, TargetOptions(), Reloc::PIC_)
                : nullptr;
}

Expected<Processor> Processor::find(StringRef name) {
  const Triple x86("x86_64-unknown-linux-gnu"), arm("aarch64-unknown-linux-gnu");
  StringRef cpu = StringSwitch<StringRef>(name)
                      .Case("avx512", "x86-64-v4")
                      .Case("avx2", "x86-64-v3")
                      .Case("aarch64", "generic")
                      .Default(name);
  TargetMachine *machine = nullptr;
  if (name == "native") {
    SubtargetFeatures features;
    for (const auto &[feature, isPresent] : sys::getHostCPUFeatures())
      features.AddFeature(feature, isPresent);
    machine =
        createMachine(Triple(sys::getProcessTriple()), sys::getHostCPUName(), features.getString());
  } else if (X86::parseArchX86(cpu, /*Only64Bit=*/true) != X86::CK_None) {
    machine = createMachine(x86, cpu, "");
  } else if (std::unique_ptr<TargetMachine> any(createMachine(arm, "generic", ""));
             any && name != "generic" && any->getMCSubtargetInfo()->isCPUStringValid(cpu)) {
    machine = createMachine(arm, cpu, "");
  }
  if (!machine)
    return createStringError("unknown cpu '" + name +
                             "'; expected native, avx512, avx2, aarch64, or LLVM's name of an "
                             "x86-64 or AArch64 processor, such as znver4 or neoverse-n1");
  return Processor(machine);
}

bool Processor::has(StringRef x86Features) const {
  return machine->getTargetTriple().isX86() &&
         machine->getMCSubtargetInfo()->checkFeatures(x86Features);
}

unsigned Processor::getVectorBits() const {
  if (has("+avx512vl,+avx512dq"))
    return 512;
  return has("+avx2") ? 256 : 128;
}

unsigned Processor::getLibmvecBits() const { return has("+sse2") ? getVectorBits() : 0; }

bool Processor::isHostArchitecture() const {
  return machine->getTargetTriple().getArch() == Triple(sys::getProcessTriple()).getArch();
}

void Processor::optimize(Module &module) const {
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  for (Function &function : module)
    if (!function.isIntrinsic()) {
      function.setDoesNotThrow();
      function.addFnAttr("target-cpu", machine->getTargetCPU());
      function.addFnAttr("target-features", machine->getTargetFeatureString());
      function.addFnAttr("prefer-vector-width", std::to_string(getVectorBits()));
    }

  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassBuilder builder(machine.get());
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  // The loops arrive vectorized and unrolled, so only cleaning up is left.
  ModulePassManager passes;
  cantFail(builder.parsePassPipeline(
      passes, "globaldce,function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,"
              "loop-mssa(loop-rotate,licm),sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,"
              "simplifycfg,adce)"));
  passes.run(module, modules);
}

std::unique_ptr<MemoryBuffer> Processor::emitObject(Module &module) const {
  SmallString<0> bytes;
  raw_svector_ostream stream(bytes);
  legacy::PassManager passes;
  machine->addPassesToEmitFile(passes, stream, nullptr, CodeGenFileType::ObjectFile);
  passes.run(module);
  return std::make_unique<SmallVectorMemoryBuffer>(std::move(bytes), false);
}

} // namespace rf
