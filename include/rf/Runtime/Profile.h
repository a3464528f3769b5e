//===- Profile.h - Where the time of some runs went -----------------------===//
#pragma once

#include "rf/Runtime/Files.h"
#include "rf/Runtime/rf_model.h"

#include <map>
#include <mutex>

namespace rf::runtime {

using KernelObserver = std::function<void(const rf_kernel_run &)>;

/// Any number of threads may use it at once.
class Profile {
public:
  /// The trace ends after so many runs of kernels. The totals go on.
  static constexpr size_t kMostEvents = 1'000'000;

  /// The sums over the runs of a kernel.
  struct Kernel {
    std::string entry, ops, module, location;
    int64_t runs = 0;
    double seconds = 0, flops = 0, bytes = 0, paddedFlops = 0, paddedBytes = 0;

    /// The share of its products, or else of its bytes, that is padding.
    double skipped() const;
  };

  void add(const rf_kernel_run &run);

  /// The slowest first.
  std::vector<Kernel> getKernels() const;
  std::string toTable() const;
  /// In the JSON format of Chrome's traces, which Perfetto opens.
  void writeTrace(OutputFiles &files, const Path &path) const;

private:
  struct Event {
    const Kernel *kernel;
    int thread;
    int64_t start, duration;
  };

  mutable std::mutex mutex;
  std::map<std::tuple<int, std::string, std::string, std::string, std::string>, Kernel> kernels;
  std::vector<Event> events;
};

} // namespace rf::runtime
