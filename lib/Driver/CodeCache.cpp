// A file holds a checksum, and then the two parts of CompiledCode with a null byte between them.
// The checksum covers the key too, so a file under another's name counts as damaged.
#include "CodeCache.h"

#include "BuildIdentity.h"
#include "rf/Target/NVIDIA/Kernels.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"
#include "llvm/Support/CachePruning.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Path.h"
#include "llvm/Support/Process.h"
#include "llvm/TargetParser/Host.h"

#include <unistd.h>

namespace rf {
using namespace llvm;
namespace fs = sys::fs;

constexpr StringLiteral kVariable = "RF_MLIR_CACHE";
/// pruneCache removes only files with this prefix.
constexpr StringLiteral kPrefix = "llvmcache-";
constexpr size_t kDigestLength = size_t{2} * LLVM_BLAKE3_OUT_LEN;

static std::string digest(ArrayRef<StringRef> parts) {
  BLAKE3 hasher;
  for (StringRef part : parts) {
    hasher.update(utostr(part.size()) + ":");
    hasher.update(part);
  }
  return toHex(hasher.final(), /*LowerCase=*/true);
}

/// With LLVM's version, this decides what each name of a processor stands for.
static std::string describeHost() {
  std::vector<std::string> features;
  for (const auto &[feature, isPresent] : sys::getHostCPUFeatures())
    if (isPresent)
      features.push_back(feature.str());
  sort(features);
  return join_items(" ", sys::getProcessTriple(), sys::getHostCPUName(), join(features, ","));
}

static std::string computeKey(mlir::ModuleOp module, const CompileOptions &options,
                              StringRef compiler) {
  std::string text;
  raw_string_ostream stream(text);
  // The locations end up in the messages of run-time errors.
  module->print(stream, mlir::OpPrintingFlags().enableDebugInfo().assumeVerified());
  std::string libdevice;
  if (options.target == Target::CUDA)
    if (auto file = MemoryBuffer::getFile(getLibdevicePath()))
      libdevice = (*file)->getBuffer();
  return digest({compiler, describeHost(), utostr(static_cast<unsigned>(options.target)),
                 join(options.entries, StringRef("\0", 1)), options.cpu, options.architecture,
                 libdevice, text});
}

/// Entries are code that this process runs, so nobody else may have written them.
static bool isPrivate(const fs::file_status &status) {
  return status.getUser() == geteuid() &&
         (status.permissions() & (fs::group_write | fs::others_write)) == fs::no_perms;
}

static Error cacheError(const Twine &cause) {
  return createStringError("the compiled code is not cached: " + cause + "; set " + kVariable +
                           " to another folder, or to 'off'");
}

Expected<std::optional<CacheEntry>> CacheEntry::find(mlir::ModuleOp module,
                                                     const CompileOptions &options) {
  SmallString<128> folder(sys::Process::GetEnv(kVariable).value_or(""));
  if (folder == "off")
    return std::nullopt;
  if (folder.empty()) {
    if (!sys::path::cache_directory(folder))
      return cacheError("the user has no home folder");
    sys::path::append(folder, "rf-mlir");
  }
  fs::file_status status;
  std::error_code failure = fs::create_directories(folder, /*IgnoreExisting=*/true, fs::owner_all);
  if (!failure)
    failure = fs::status(folder, status);
  if (failure)
    return cacheError("cannot create " + folder + ": " + failure.message());
  if (!fs::is_directory(status))
    return cacheError(folder + " is no folder");
  if (!isPrivate(status))
    return cacheError("other users can write to " + folder);

  std::optional<std::string> compiler = findBuildIdentity();
  if (!compiler)
    return createStringError("the compiled code is not cached: the compiler, MLIR or LLVM was "
                             "linked without --build-id");
  return CacheEntry(folder.str().str(), computeKey(module, options, *compiler));
}

std::string CacheEntry::getPath() const { return (folder + "/" + kPrefix + key).str(); }

std::optional<CompiledCode> CacheEntry::read() const {
  int descriptor = -1;
  if (fs::openFileForRead(getPath(), descriptor))
    return std::nullopt;
  scope_exit closeFile([&] { close(descriptor); });
  fs::file_status status;
  if (fs::status(descriptor, status) || !isPrivate(status))
    return std::nullopt;
  // A copy rather than a mapping, so that the bytes that are checked are those that are used.
  auto file = MemoryBuffer::getOpenFile(descriptor, getPath(), status.getSize(),
                                        /*RequiresNullTerminator=*/true, /*IsVolatile=*/true);
  if (!file)
    return std::nullopt;
  StringRef content = (*file)->getBuffer().substr(kDigestLength);
  if (!(*file)->getBuffer().starts_with(digest({key, content})))
    return std::nullopt;

  // Pruning goes by the time of access, which not every file system keeps. A read-only one may
  // fail.
  std::ignore = fs::setLastAccessAndModificationTime(descriptor, std::chrono::system_clock::now(),
                                                     status.getLastModificationTime());
  auto [diagnostics, object] = content.split('\0');
  return CompiledCode{diagnostics.str(), object.str()};
}

Error CacheEntry::write(const CompiledCode &code) const {
  std::string content = join_items('\0', code.diagnostics, code.object);
  // Not fs::TempFile, which would replace the process's signal handlers. With the prefix, what a
  // killed process leaves behind is pruned in time.
  int descriptor = -1;
  SmallString<128> temporary;
  std::error_code failure = fs::createUniqueFile(getPath() + "-%%%%%%%%", descriptor, temporary,
                                                 fs::OF_None, fs::owner_read | fs::owner_write);
  if (!failure) {
    raw_fd_ostream file(descriptor, /*shouldClose=*/true);
    file << digest({key, content}) << content;
    file.close();
    failure = file.has_error() ? file.error() : fs::rename(temporary, getPath());
    file.clear_error();
    if (failure)
      std::ignore = fs::remove(temporary);
  }
  if (failure)
    return cacheError("cannot write to " + folder + ": " + failure.message());

  CachePruningPolicy policy;
  policy.Interval = std::chrono::seconds(0);
  policy.Expiration = std::chrono::days(30);
  policy.MaxSizeBytes = uint64_t{256} << 20;
  policy.MaxSizeFiles = 2000;
  pruneCache(folder, policy);
  return Error::success();
}

} // namespace rf
