#include "rf/Target/CPU/Processor.h"

#include "rf/Target/Machine.h"

#include "llvm/ADT/StringSwitch.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/TargetParser/Host.h"
#include "llvm/TargetParser/SubtargetFeature.h"
#include "llvm/TargetParser/X86TargetParser.h"

namespace rf {
using namespace llvm;

Expected<Processor> Processor::find(StringRef name) {
  const Triple x86("x86_64-unknown-linux-gnu"), arm("aarch64-unknown-linux-gnu");
  StringRef cpu = StringSwitch<StringRef>(name)
                      .Case("avx512", "x86-64-v4")
                      .Case("avx2", "x86-64-v3")
                      .Case("aarch64", "generic")
                      .Default(name);
  std::unique_ptr<TargetMachine> machine;
  if (name == "native") {
    SubtargetFeatures features;
    for (const auto &[feature, isPresent] : sys::getHostCPUFeatures())
      features.AddFeature(feature, isPresent);
    machine =
        createMachine(Triple(sys::getProcessTriple()), sys::getHostCPUName(), features.getString());
  } else if (name == kBaseline) {
    Triple host(sys::getProcessTriple());
    machine = createMachine(host, host.isX86() ? "x86-64" : "generic", "");
  } else if (X86::parseArchX86(cpu, /*Only64Bit=*/true) != X86::CK_None) {
    machine = createMachine(x86, cpu, "");
  } else if (std::unique_ptr<TargetMachine> any = createMachine(arm, "generic", "");
             any && name != "generic" && any->getMCSubtargetInfo()->isCPUStringValid(cpu)) {
    machine = createMachine(arm, cpu, "");
  }
  if (!machine)
    return createStringError("unknown cpu '" + name +
                             "'; expected native, avx512, avx2, aarch64, or LLVM's name of an "
                             "x86-64 or AArch64 processor, such as znver4 or neoverse-n1");
  return Processor(std::move(machine));
}

bool Processor::has(StringRef x86Features) const {
  return machine->getTargetTriple().isX86() &&
         machine->getMCSubtargetInfo()->checkFeatures(x86Features);
}

std::vector<StringRef> Processor::getFeatures() const {
  std::vector<StringRef> names;
  for (const SubtargetFeatureKV &feature :
       machine->getMCSubtargetInfo()->getEnabledProcessorFeatures())
    names.emplace_back(feature.Key);
  return names;
}

unsigned Processor::getVectorBits() const {
  if (has("+avx512vl,+avx512dq"))
    return 512;
  return has("+avx2") ? 256 : 128;
}

bool Processor::hasBF16() const { return has("+avx512bf16") && getVectorBits() == 512; }

bool Processor::hasVNNI() const { return has(getVectorBits() == 512 ? "+avx512vnni" : "+avxvnni"); }

unsigned Processor::getLibmvecBits() const { return has("+sse2") ? getVectorBits() : 0; }

bool Processor::isHostArchitecture() const {
  return machine->getTargetTriple().getArch() == Triple(sys::getProcessTriple()).getArch();
}

void Processor::adopt(Module &module) const {
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
}

/// For AVX-512, LLVM 22 merges a truncation into a masked store, and forgets it if the mask, or
/// half of it, has one lane. It then writes the wide integer. So known lanes are stored one by one.
static void expandKnownMasks(Function &function) {
  for (Instruction &instruction : make_early_inc_range(instructions(function))) {
    auto *store = dyn_cast<IntrinsicInst>(&instruction);
    if (!store || store->getIntrinsicID() != Intrinsic::masked_store)
      continue;
    Value *lanes = store->getArgOperand(0);
    auto *type = cast<FixedVectorType>(lanes->getType());
    auto *mask = dyn_cast<Constant>(store->getArgOperand(store->arg_size() - 1));
    if (!mask || !type->isIntOrIntVectorTy())
      continue;
    IRBuilder<> b(store);
    for (unsigned lane = 0; lane < type->getNumElements(); ++lane)
      if (mask->getAggregateElement(lane)->isOneValue())
        b.CreateAlignedStore(
            b.CreateExtractElement(lanes, lane),
            b.CreateConstGEP1_32(type->getElementType(), store->getArgOperand(1), lane), Align());
    store->eraseFromParent();
  }
}

void Processor::optimize(Module &module) const {
  for (Function &function : module)
    if (!function.isIntrinsic()) {
      function.setDoesNotThrow();
      function.addFnAttr("target-cpu", machine->getTargetCPU());
      function.addFnAttr("target-features", machine->getTargetFeatureString());
      function.addFnAttr("prefer-vector-width", std::to_string(getVectorBits()));
    }

  // The loops arrive vectorized and unrolled, so only cleaning up is left.
  runPasses(module, *machine,
            "globaldce,function(sroa,early-cse,simplifycfg,instcombine<no-verify-fixpoint>,"
            "loop-mssa(loop-rotate,licm),sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,"
            "simplifycfg,adce)");
  for_each(module, expandKnownMasks);
}

std::string Processor::emitObject(Module &module) const {
  return emitCode(module, *machine, CodeGenFileType::ObjectFile);
}

} // namespace rf
