#include "PTX.h"

#include "rf/Target/Machine.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/SourceMgr.h"

namespace rf {
using namespace llvm;

std::string getLibdevicePath() {
  return sys::Process::GetEnv("CUDA_HOME").value_or("/usr/local/cuda") +
         "/nvvm/libdevice/libdevice.10.bc";
}

static Error linkLibdevice(Module &kernels) {
  if (none_of(kernels, [](Function &function) { return function.getName().starts_with("__nv_"); }))
    return Error::success();
  std::string path = getLibdevicePath();
  SMDiagnostic error;
  std::unique_ptr<Module> library = getLazyIRFileModule(path, error, kernels.getContext());
  if (!library)
    return createStringError("math functions need the CUDA toolkit's libdevice, but " + path +
                             " cannot be read; set CUDA_HOME to the toolkit's folder. " +
                             error.getMessage());
  library->setTargetTriple(kernels.getTargetTriple());
  library->setDataLayout(kernels.getDataLayout());
  if (Linker::linkModules(kernels, std::move(library), Linker::LinkOnlyNeeded))
    return createStringError("cannot link " + path);
  for (GlobalValue &global : kernels.global_values())
    if (!global.isDeclaration() && !global.getName().starts_with("rf_kernel_"))
      global.setLinkage(GlobalValue::InternalLinkage);
  return Error::success();
}

Expected<std::unique_ptr<TargetMachine>> optimizeKernels(Module &kernels, StringRef architecture,
                                                         bool linksLibdevice) {
  if (!is_contained<StringRef>({"sm_80", "sm_86", "sm_89", "sm_90"}, architecture))
    return createStringError("unknown arch '" + architecture +
                             "'; the known ones are sm_80, sm_86, sm_89, sm_90");
  std::unique_ptr<TargetMachine> machine =
      createMachine(Triple("nvptx64-nvidia-cuda"), architecture, "+ptx80");
  if (!machine)
    return createStringError("this build of LLVM has no NVPTX target");
  kernels.setTargetTriple(machine->getTargetTriple());
  kernels.setDataLayout(machine->createDataLayout());
  if (Error error = linksLibdevice ? linkLibdevice(kernels) : Error::success())
    return error;
  // No code leaves its loop here. ptxas moves what the registers allow, and needs fewer that way.
  runPasses(kernels, *machine,
            "function(scalarize-masked-mem-intrin,nvvm-intr-range),nvvm-reflect,always-inline,"
            "cgscc(inline),globaldce,function(sroa,early-cse,simplifycfg,"
            "instcombine<no-verify-fixpoint>,correlated-propagation,early-cse<memssa>,"
            "instcombine<no-verify-fixpoint>,simplifycfg,adce)");
  return machine;
}

/// ptxas 13.0 computes `neg.s16` and `abs.s16` in 32 bits, and forgets to wrap 32768 if the result
/// is widened. It gets these forms right.
static std::string avoidShortNegation(StringRef ptx) {
  const Regex negate("neg\\.s16[ \t]+([^,]+), ([^;]+);"),
      absolute("abs\\.s16[ \t]+([^,]+), ([^;]+);");
  std::string result;
  for (StringRef line : split(ptx.rtrim('\n'), '\n')) {
    if (line.contains(".s16"))
      result += absolute.sub(
          "{ .reg .b32 wide; cvt.s32.s16 wide, \\2; abs.s32 wide, wide; cvt.u16.u32 \\1, wide; }",
          negate.sub("mul.lo.s16 \\1, \\2, -1;", line));
    else
      result += line;
    result += '\n';
  }
  return result;
}

Expected<std::string> compileToPTX(Module &kernels, StringRef architecture) {
  auto machine = optimizeKernels(kernels, architecture, /*linksLibdevice=*/true);
  if (!machine)
    return machine.takeError();
  return avoidShortNegation(emitCode(kernels, **machine, CodeGenFileType::AssemblyFile));
}

} // namespace rf
