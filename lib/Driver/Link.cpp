#include "Link.h"

#include "CHeader.h"
#include "Embedded.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/FileUtilities.h"
#include "llvm/Support/Program.h"
#include "llvm/Support/Signals.h"

#include <deque>
#include <format>

namespace rf {
namespace {

/// No shell sees the words, and each path is absolute, so none can pass for an option.
class LinkCommand {
public:
  /// Gives the path of a file that lasts as long as the command, and no longer after a signal.
  std::string write(llvm::StringRef ending, std::string_view content) {
    llvm::SmallString<128> path;
    int descriptor = -1;
    std::error_code failure = llvm::sys::fs::createTemporaryFile("rf", ending, descriptor, path);
    if (!failure) {
      removers.emplace_back(path);
      llvm::sys::RemoveFileOnSignal(path);
      llvm::raw_fd_ostream file(descriptor, /*shouldClose=*/true);
      file << content;
      file.close();
      failure = file.error();
      file.clear_error();
    }
    if (failure)
      throw runtime::Error("cannot write a temporary file: ", failure.message());
    return std::filesystem::absolute(path.c_str());
  }

  void run(std::string_view object, std::vector<std::string> words, const runtime::Path &output) {
    llvm::ErrorOr<std::string> linker = llvm::sys::findProgramByName("cc");
    if (!linker)
      throw runtime::Error("linking needs the program 'cc', which is not in PATH");
    words.insert(words.begin(), *linker);
    words.insert(words.end(),
                 {"-o", std::filesystem::absolute(output), write("o", object),
                  write("a", rf_runtime_archive.content()),
                  write("a", rf_minizip_archive.content()), write("a", rf_zlib_archive.content()),
                  "-Wl,--gc-sections,--as-needed", "-lstdc++", "-lm", "-pthread"});
    llvm::SmallVector<llvm::StringRef> arguments(words.begin(), words.end());
    if (llvm::sys::ExecuteAndWait(*linker, arguments) != 0)
      throw runtime::Error("linking with ", *linker, " failed");
  }

private:
  std::deque<llvm::FileRemover> removers;
};
} // namespace

void linkExecutable(std::string_view object, const runtime::Path &output) {
  LinkCommand().run(object, {}, output);
}

void linkLibrary(std::string_view object, std::string_view prefix, const runtime::Path &output) {
  // The worker threads never end, so their code must never be unloaded.
  std::vector<std::string> words{"-shared", "-Wl,-u,rf_run,-z,nodelete,-z,defs,-Bsymbolic"};
  std::string exported = "rf_emulator_*; ";
  for (const std::string &name : listCFunctions()) {
    exported += std::format("rf_{}; ", name);
    if (prefix == "rf")
      continue;
    exported += std::format("{}_{}; ", prefix, name);
    words.push_back(std::format("-Wl,--defsym={0}_{1}=rf_{1}", prefix, name));
  }
  LinkCommand command;
  std::string script = command.write("map", "{ global: " + exported + "local: *; };\n");
  words.insert(words.end(), {"-Xlinker", "--version-script=" + script});
  command.run(object, std::move(words), output);
}

} // namespace rf
