#include "Observers.h"

#include <nanobind/nanobind.h>

#include <atomic>
#include <unistd.h>

namespace rf::python {

void checkSignals() {
  if (gettid() != getpid()) // Python handles signals on the main thread only.
    return;
  nanobind::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0)
    throw nanobind::python_error();
}

static std::mutex profilesInUse;
static std::vector<std::shared_ptr<runtime::Profile>> profiles;
/// Spares the usual call the lock.
static std::atomic<bool> isProfiling = false;

void startProfile(std::shared_ptr<runtime::Profile> profile) {
  std::scoped_lock lock(profilesInUse);
  profiles.push_back(std::move(profile));
  isProfiling = true;
}

void stopProfile(const std::shared_ptr<runtime::Profile> &profile) {
  std::scoped_lock lock(profilesInUse);
  std::erase(profiles, profile);
  isProfiling = !profiles.empty();
}

runtime::KernelObserver observeKernels() {
  if (!isProfiling)
    return nullptr;
  return [](const rf_kernel_run &run) {
    std::scoped_lock lock(profilesInUse);
    for (const auto &profile : profiles)
      profile->add(run);
  };
}

} // namespace rf::python
