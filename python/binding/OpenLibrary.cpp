#include "OpenLibrary.h"

#include "rf/Runtime/Device.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Object/ObjectFile.h"
#include "llvm/Support/FileSystem.h"

#include <dlfcn.h>
#include <map>
#include <unistd.h>

namespace rf::python {

/// dlopen knows a library by its name, and would give the old one for a path that has been compiled
/// again. So each file gets the name of a descriptor that is never closed. Needs the GIL.
static void *openFile(const runtime::Path &path) {
  namespace fs = llvm::sys::fs;
  static std::map<fs::UniqueID, std::pair<llvm::sys::TimePoint<>, void *>> opened;
  auto refuse = [&](const auto &cause) {
    return runtime::Error("cannot load ", path.string(), ": ", cause);
  };
  int descriptor = -1;
  if (std::error_code failure = fs::openFileForRead(path.string(), descriptor))
    throw refuse(failure.message());
  llvm::scope_exit closing([&] { close(descriptor); });
  fs::file_status status;
  if (fs::status(descriptor, status) || !fs::is_regular_file(status))
    throw refuse("it is not a regular file");
  if (auto known = opened.find(status.getUniqueID()); known != opened.end()) {
    if (known->second.first != status.getLastModificationTime())
      throw refuse("it has been overwritten in place since this process loaded it");
    return known->second.second;
  }

  // dlopen dies of a truncated file. The table of sections, which this checks, is at the end.
  std::string name = runtime::concat("/proc/self/fd/", descriptor);
  if (llvm::errorToBool(llvm::object::ObjectFile::createObjectFile(name).takeError()))
    throw refuse("it is not a library, or truncated");
  void *library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library)
    throw refuse(dlerror());
  closing.release();
  opened[status.getUniqueID()] = {status.getLastModificationTime(), library};
  return library;
}

OpenLibrary::OpenLibrary(const runtime::Path &path) {
  void *library = openFile(path);
  auto find = [&]<typename Function>(Function *&function, const char *name) {
    function = reinterpret_cast<Function *>(dlsym(library, name));
    if (!function)
      throw runtime::Error("cannot load ", path.string(), ": it lacks the function ", name,
                           "; write it with this release's rf-translate --emit=shared");
  };
#define RF_FIND(name) find(name, #name);
  RF_C_FUNCTIONS(RF_FIND)
#undef RF_FIND
}

void OpenLibrary::check(bool hasSucceeded) const {
  if (hasSucceeded)
    return;
  if (rf_last_error_is_device() != 0)
    throw runtime::DeviceError(rf_last_error());
  throw runtime::Error(rf_last_error());
}

} // namespace rf::python
