#include "Driver.h"

#include "Blas.h"

#include <dlfcn.h>

namespace rf::runtime::cuda {

void Driver::check(int result, std::string_view call, std::string_view details) const {
  if (result == kSuccess)
    return;
  const char *text = nullptr;
  if (cuGetErrorString(result, &text) != kSuccess || !text)
    text = "unknown error";
  throw DeviceError(call, " failed with CUDA error ", result, ": ", text,
                    details.empty() ? "" : "\n", details);
}

static const Driver &getDriver();

static const Blas &getBlas() {
  static const Blas blas = [] {
    constexpr int kPerMajorVersion = 1000;
    int version = 0;
    RF_CUDA(getDriver(), cuDriverGetVersion, &version);
    return loadBlas(version / kPerMajorVersion);
  }();
  return blas;
}

static Driver loadDriver() {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  if (!library)
    throw DeviceError("this program needs an NVIDIA GPU, but the driver cannot be loaded: ",
                      dlerror());
  Driver driver;
#define RF_LOAD(name, version, ...)                                                                \
  driver.name = reinterpret_cast<decltype(driver.name)>(dlsym(library, #name version));            \
  if (!driver.name)                                                                                \
    throw DeviceError("the NVIDIA driver is too old: it lacks " #name version);
  RF_CUDA_FUNCTIONS(RF_LOAD)
#undef RF_LOAD
  int result = driver.cuInit(0);
  if (result == kNoDevice)
    throw DeviceError("this program needs an NVIDIA GPU, but the driver finds none");
  driver.check(result, "cuInit");
  driver.getBlas = getBlas;
  return driver;
}

static const Driver &getDriver() {
  static const Driver driver = loadDriver();
  return driver;
}

} // namespace rf::runtime::cuda

rf::runtime::DeviceProgram *rf_open_cuda(const void *image, rf::runtime::Precision precision) {
  return openProgram(rf::runtime::cuda::getDriver(), image, precision);
}
