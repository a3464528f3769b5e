#include "NativeModule.h"
#include "rf/Runtime/Files.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/Program.h"

namespace rf {
using namespace mlir;
using runtime::Error;
using runtime::OutputFiles;
using runtime::Path;

static void link(const std::string &code, Artifact artifact, const Path &output) {
  SmallString<128> object;
  if (std::error_code failure = llvm::sys::fs::createTemporaryFile("rf", "o", object))
    throw Error("cannot create a temporary file: ", failure.message());
  llvm::FileRemover remover(object);
  OutputFiles files;
  files.write(object.c_str(), {{code}});
  files.commit();

  llvm::ErrorOr<std::string> linker = llvm::sys::findProgramByName("cc");
  if (!linker)
    throw Error("linking needs the program 'cc', which is not in PATH");
  Path libraries =
      Path(llvm::sys::fs::getMainExecutable(nullptr, nullptr)).parent_path() / "../lib";
  std::vector<std::string> words{*linker, "-o", output, object.c_str()};
  // The worker threads never end, so their code must never be unloaded.
  if (artifact == Artifact::SharedLibrary)
    words.insert(words.end(),
                 {"-shared", "-Wl,-u,rf_run,-z,nodelete,--exclude-libs,libminizip.a:libz.a"});
  for (const char *name : {"librf_runtime.a", "libminizip.a", "libz.a"})
    words.push_back(libraries / name);
  words.insert(words.end(), {"-Wl,--gc-sections,--as-needed", "-lstdc++", "-lm", "-pthread"});
  if (llvm::sys::ExecuteAndWait(*linker, SmallVector<StringRef>(words.begin(), words.end())) != 0)
    throw Error("linking with ", *linker, " failed");
}

static void write(NativeModule &native, Artifact artifact, const Path &path) {
  bool isLinked = artifact == Artifact::Executable || artifact == Artifact::SharedLibrary;
  if (isLinked && !native.processor.isHostArchitecture())
    throw Error("cannot link for another architecture; use --emit=object");
  if (isLinked && path == "-")
    throw Error("an executable or a library needs a file name; give one with -o");

  std::string bytes;
  if (artifact == Artifact::LLVM)
    llvm::raw_string_ostream(bytes) << *native.module;
  else
    bytes = artifact == Artifact::PTX ? native.ptx : native.processor.emitObject(*native.module);
  if (path == "-") {
    llvm::outs() << bytes;
    return;
  }
  OutputFiles files;
  if (isLinked)
    link(bytes, artifact, files.stage(path));
  else
    files.write(path, {{bytes}});
  files.commit();
}

LogicalResult compileToFile(ModuleOp module, const CompileOptions &options, Artifact artifact,
                            StringRef path) {
  if (options.target != Target::CUDA &&
      (artifact == Artifact::PTX || !options.architecture.empty()))
    return emitError(UnknownLoc::get(module.getContext()),
                     "--emit=ptx and --arch need --target=cuda");
  FailureOr<NativeModule> native = NativeModule::from(module, options);
  if (failed(native))
    return failure();
  try {
    write(*native, artifact, path.str());
    return success();
  } catch (const std::exception &exception) {
    return emitError(UnknownLoc::get(module.getContext()), exception.what());
  }
}

} // namespace rf
