#include "CHeader.h"
#include "Graph.h"
#include "Link.h"
#include "rf/Driver/ShrinkWeights.h"
#include "rf/IR/Signature.h"

#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Signals.h"

namespace rf {
using runtime::OutputFiles;
using runtime::Path;

static bool isLinked(Artifact artifact) {
  return artifact == Artifact::Executable || artifact == Artifact::SharedLibrary;
}

/// A header replaces only an earlier one.
static std::string chooseHeader(const Output &output) {
  std::string header = output.header.empty() ? withoutEnding(output.path) + ".h" : output.header;
  if (auto old = llvm::MemoryBuffer::getFile(header);
      old && (*old)->getBufferSize() > 0 && !(*old)->getBuffer().starts_with(kHeaderMark))
    throw runtime::Error("the library's header would replace ", header,
                         ", which rf-translate has not written; name another with --header");
  return header;
}

/// Finds the faults of the options before the compiler runs, and fills in the defaults.
static void complete(ModuleOp module, CompileOptions &options, Output &output) {
  if (options.target != Target::CUDA &&
      (output.artifact == Artifact::PTX || !options.architecture.empty()))
    throw runtime::Error("--emit=ptx and --arch need --target=cuda");
  if (isLinked(output.artifact) && output.path == "-")
    throw runtime::Error("an executable or a library needs a file name; give one with -o");
  if (output.shrunkWeights == "-")
    throw runtime::Error("--shrink-weights needs a file name");
  if (!output.shrunkWeights.empty() && !narrowsOperands(precisionOf(module)))
    throw runtime::Error("--shrink-weights needs --precision=bf16 or int8");
  for (const std::string &entry : options.entries)
    if (llvm::count(options.entries, entry) > 1)
      throw runtime::Error("the entry point '", entry, "' is given twice");
  if (options.entries.size() > 1 &&
      llvm::is_contained({Artifact::Executable, Artifact::PTX, Artifact::Graph}, output.artifact))
    throw runtime::Error("several entry points need --emit=shared, object or llvm");
  if (output.artifact != Artifact::SharedLibrary) {
    if (!output.header.empty() || !output.prefix.empty())
      throw runtime::Error("--header and --prefix need --emit=shared");
    return;
  }
  output.header = chooseHeader(output);
  if (output.prefix.empty())
    output.prefix = derivePrefix(output.path);
  if (!isValidPrefix(output.prefix))
    throw runtime::Error("the prefix '", output.prefix,
                         "' must be an ASCII letter followed by letters, digits and '_'");
  if (options.entries.empty())
    for (FunctionOpInterface program : findPrograms(module))
      options.entries.insert(program.getName() == "main" ? options.entries.begin()
                                                         : options.entries.end(),
                             program.getName().str());
}

static void stageLinked(NativeModule &native, const Output &output, OutputFiles &files,
                        Progress &progress) {
  if (!native.processor.isHostArchitecture())
    throw runtime::Error("cannot link for another architecture; use --emit=object");
  std::string object = native.emitObject(progress);
  progress.hide(); // The linker may print.
  Path staged = files.stage(output.path);
  llvm::sys::RemoveFileOnSignal(staged.c_str());
  if (output.artifact == Artifact::Executable)
    return linkExecutable(object, staged);
  linkLibrary(object, output.prefix, staged);
  files.write(output.header, {{writeCHeader(native.entries, output.prefix)}});
}

static LogicalResult compileAndWrite(ModuleOp module, CompileOptions options, Output output) {
  complete(module, options, output);
  Progress progress(module.getContext());
  OutputFiles files;
  if (!output.shrunkWeights.empty()) {
    progress.setStep("shrinking the weights");
    runtime::NamedArrays weights =
        runtime::readSafetensors(output.weights, [](const std::string &) { return true; });
    if (failed(shrinkWeights(module, weights)))
      return failure();
    for (runtime::NamedArray &weight : weights)
      weight.array = weight.array.isPlain() ? weight.array : weight.array.copy();
    writeSafetensors(files, output.shrunkWeights, weights);
  }
  std::string bytes;
  if (output.artifact == Artifact::Graph) {
    FailureOr<std::string> graph = drawGraph(module, options, progress);
    if (failed(graph))
      return failure();
    bytes = std::move(*graph);
  } else {
    FailureOr<NativeModule> native = NativeModule::from(module, options, progress);
    if (failed(native))
      return failure();
    if (isLinked(output.artifact))
      stageLinked(*native, output, files, progress);
    else if (output.artifact == Artifact::LLVM)
      llvm::raw_string_ostream(bytes) << *native->module;
    else
      bytes = output.artifact == Artifact::PTX ? native->ptx : native->emitObject(progress);
  }
  progress.hide();
  if (output.path == "-")
    llvm::outs() << bytes;
  else if (!isLinked(output.artifact))
    files.write(output.path, {{bytes}});
  files.commit();
  return success();
}

LogicalResult compileToFile(ModuleOp module, const CompileOptions &options, const Output &output) {
  try {
    return compileAndWrite(module, options, output);
  } catch (const std::exception &exception) {
    return emitError(UnknownLoc::get(module.getContext()), exception.what());
  }
}

} // namespace rf
