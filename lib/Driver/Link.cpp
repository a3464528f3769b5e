#include "Link.h"

#include "CHeader.h"
#include "Embedded.h"

#include "llvm/Support/FileSystem.h"
#include "llvm/Support/Program.h"

#include <format>

namespace rf {
namespace {

/// No shell sees the words, and each path is absolute, so none can pass for an option.
class LinkCommand {
public:
  LinkCommand() {
    llvm::SmallString<128> created;
    if (std::error_code failure = llvm::sys::fs::createUniqueDirectory("rf-link", created))
      throw runtime::Error("cannot create a temporary folder: ", failure.message());
    folder = std::filesystem::absolute(created.c_str());
  }
  LinkCommand(const LinkCommand &) = delete;
  ~LinkCommand() { std::ignore = llvm::sys::fs::remove_directories(folder.string()); }

  std::string write(const char *name, std::string_view content) const {
    runtime::OutputFiles files;
    files.write(folder / name, {{content}});
    files.commit();
    return folder / name;
  }

  void run(std::string_view object, std::vector<std::string> words,
           const runtime::Path &output) const {
    llvm::ErrorOr<std::string> linker = llvm::sys::findProgramByName("cc");
    if (!linker)
      throw runtime::Error("linking needs the program 'cc', which is not in PATH");
    words.insert(words.begin(), *linker);
    words.insert(words.end(), {"-o", std::filesystem::absolute(output), write("program.o", object),
                               write("runtime.a", rf_runtime_archive.content()),
                               write("minizip.a", rf_minizip_archive.content()),
                               write("zlib.a", rf_zlib_archive.content()),
                               "-Wl,--gc-sections,--as-needed", "-lstdc++", "-lm", "-pthread"});
    llvm::SmallVector<llvm::StringRef> arguments(words.begin(), words.end());
    if (llvm::sys::ExecuteAndWait(*linker, arguments) != 0)
      throw runtime::Error("linking with ", *linker, " failed");
  }

private:
  runtime::Path folder;
};
} // namespace

void linkExecutable(std::string_view object, const runtime::Path &output) {
  LinkCommand().run(object, {}, output);
}

void linkLibrary(std::string_view object, std::string_view prefix, const runtime::Path &output) {
  // The worker threads never end, so their code must never be unloaded.
  std::vector<std::string> words{"-shared", "-Wl,-u,rf_run,-z,nodelete,-z,defs,-Bsymbolic"};
  std::string exported;
  for (const std::string &name : listCFunctions()) {
    exported += std::format("rf_{}; ", name);
    if (prefix == "rf")
      continue;
    exported += std::format("{}_{}; ", prefix, name);
    words.push_back(std::format("-Wl,--defsym={0}_{1}=rf_{1}", prefix, name));
  }
  LinkCommand command;
  std::string script = command.write("exports", "{ global: " + exported + "local: *; };\n");
  words.insert(words.end(), {"-Xlinker", "--version-script=" + script});
  command.run(object, std::move(words), output);
}

} // namespace rf
