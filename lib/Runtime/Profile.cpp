#include "rf/Runtime/Profile.h"

#include <algorithm>
#include <format>
#include <nlohmann/json.hpp>
#include <unistd.h>

namespace rf::runtime {

double Profile::Kernel::skipped() const {
  if (paddedFlops > 0)
    return 1 - flops / paddedFlops;
  return paddedBytes > 0 ? 1 - bytes / paddedBytes : 0;
}

static void accumulate(Profile::Kernel &sum, const Profile::Kernel &more) {
  sum.runs += more.runs;
  sum.seconds += more.seconds;
  sum.flops += more.flops;
  sum.bytes += more.bytes;
  sum.paddedFlops += more.paddedFlops;
  sum.paddedBytes += more.paddedBytes;
}

void Profile::add(const rf_kernel_run &run) {
  Kernel once{run.entry,       run.ops,   run.module,
              run.location,    1,         static_cast<double>(run.duration) / 1e9,
              run.flops,       run.bytes, run.padded_flops,
              run.padded_bytes};
  std::scoped_lock lock(mutex);
  auto [place, isNew] =
      kernels.try_emplace({run.index, run.entry, run.ops, run.module, run.location}, once);
  if (!isNew)
    accumulate(place->second, once);
  if (events.size() < kMostEvents)
    events.push_back({&place->second, gettid(), run.start, run.duration});
}

std::vector<Profile::Kernel> Profile::getKernels() const {
  std::vector<Kernel> list;
  std::scoped_lock lock(mutex);
  list.reserve(kernels.size());
  for (const auto &[key, kernel] : kernels)
    list.push_back(kernel);
  std::ranges::stable_sort(list, std::greater(), &Kernel::seconds);
  return list;
}

/// A JSON string, so without line breaks and the escape sequences of terminals.
static std::string quote(const std::string &text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

static std::string describeRate(const Profile::Kernel &kernel) {
  double nanoseconds = std::max(kernel.seconds * 1e9, 1.0);
  return kernel.flops > 0 ? std::format("{:7.1f} GFLOP/s", kernel.flops / nanoseconds)
                          : std::format("{:7.1f} GB/s   ", kernel.bytes / nanoseconds);
}

/// As in `encoder.ff (model.py:12)`.
static std::string describePlace(const Profile::Kernel &kernel) {
  std::string line = Path(kernel.location).filename();
  std::string text = kernel.entry == "main" ? "" : kernel.entry + ": ";
  text += kernel.module.empty() || line.empty() ? kernel.module + line
                                                : concat(kernel.module, " (", line, ")");
  text = quote(text);
  return text.substr(1, text.size() - 2);
}

std::string Profile::toTable() const {
  std::vector<Kernel> rows = getKernels();
  Kernel total;
  size_t width = std::string_view("Total").size();
  for (const Kernel &kernel : rows) {
    accumulate(total, kernel);
    width = std::max(width, kernel.ops.size());
  }
  total.ops = "Total";
  total.entry = "main";
  rows.push_back(total);
  std::string table = std::format("{:>10} {:>6} {:>6} {:>7}{:8} {:>7}  {:{}}  {}\n", "ms", "Share",
                                  "Runs", "Rate", "", "Skipped", "Kernel", width, "Module (line)");
  for (const Kernel &row : rows) {
    table +=
        std::format("{:10.3f} {:5.1f}% {:6} {} {:6.0f}%  {:{}}  {}", row.seconds * 1e3,
                    total.seconds > 0 ? 100 * row.seconds / total.seconds : 0, row.runs,
                    describeRate(row), 100 * row.skipped(), row.ops, width, describePlace(row));
    table.erase(table.find_last_not_of(' ') + 1) += '\n';
  }
  return table;
}

void Profile::writeTrace(OutputFiles &files, const Path &path) const {
  std::scoped_lock lock(mutex);
  std::map<const Kernel *, std::string> labels;
  for (const auto &[key, kernel] : kernels)
    labels[&kernel] = std::format(
        R"("name":{},"cat":{},"args":{{"ops":{},"module":{},"location":{}}})",
        quote(kernel.module.empty() ? kernel.ops : concat(kernel.module, ": ", kernel.ops)),
        quote(kernel.entry), quote(kernel.ops), quote(kernel.module), quote(kernel.location));
  std::string text = R"({"traceEvents":[)";
  for (int process = getpid(); const Event &event : events)
    text += std::format(R"({}{{"ph":"X","pid":{},"tid":{},"ts":{:.3f},"dur":{:.3f},{}}})",
                        &event == events.data() ? "\n" : ",\n", process, event.thread,
                        static_cast<double>(event.start) / 1e3,
                        static_cast<double>(event.duration) / 1e3, labels[event.kernel]);
  files.write(path, {{text, "\n]}\n"}});
}

} // namespace rf::runtime
