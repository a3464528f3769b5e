#include "Blas.h"

#include <cstdlib>
#include <dlfcn.h>

namespace rf::runtime::cuda {

void Blas::check(int status, std::string_view call) const {
  if (status != kSuccess)
    throw DeviceError(call, " failed with cuBLAS status ", status, ": ",
                      cublasLtGetStatusString(status));
}

/// One that the process has already, as with PyTorch, saves hundreds of megabytes.
static void *openLibrary(int driverVersion) {
  constexpr int kOldest = 12, kNewest = 13;
  const char *home = std::getenv("CUDA_HOME");
  std::string toolkit = concat(home ? home : "/usr/local/cuda", "/lib64/"), reasons;
  for (auto [folder, mode] : {std::pair("", RTLD_NOLOAD), {"", 0}, {toolkit.c_str(), 0}})
    for (int version = std::min(driverVersion, kNewest); version >= kOldest; --version) {
      if (void *library =
              dlopen(concat(folder, "libcublasLt.so.", version).c_str(), RTLD_NOW | mode))
        return library;
      if (const char *reason = dlerror(); reason && mode == 0)
        reasons += concat("\n", reason);
    }
  throw DeviceError("this program multiplies matrices with cuBLASLt, which cannot be loaded; add "
                    "its folder to LD_LIBRARY_PATH, or set CUDA_HOME to the toolkit's folder",
                    reasons);
}

Blas loadBlas(int driverVersion) {
  void *library = openLibrary(driverVersion);
  Blas blas;
#define RF_LOAD(name, ...)                                                                         \
  blas.name = reinterpret_cast<decltype(blas.name)>(dlsym(library, #name));                        \
  if (!blas.name)                                                                                  \
    throw DeviceError("cuBLASLt is too old: it lacks " #name);
  RF_BLAS_FUNCTIONS(RF_LOAD)
  RF_LOAD(cublasLtGetStatusString, int)
#undef RF_LOAD
  return blas;
}

} // namespace rf::runtime::cuda
