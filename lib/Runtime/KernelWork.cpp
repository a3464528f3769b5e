#include "KernelWork.h"

#include <algorithm>
#include <limits>

namespace rf::runtime {
namespace {

class PositionCounter {
public:
  PositionCounter(const Signature &signature, const Frame &frame, bool withPadding)
      : signature(signature), frame(frame), withPadding(withPadding),
        position(signature.dims.size()) {}

  double sum(std::span<const WorkTerm> terms) {
    double total = 0;
    for (const WorkTerm &term : terms) {
      double least = std::numeric_limits<double>::infinity();
      for (const auto &[factor, space] : term)
        least = std::min(least, factor * count(space));
      total += least;
    }
    return total;
  }

private:
  double count(std::vector<size_t> space) {
    std::ranges::sort(space); // Parents first.
    return countFrom(space, 0);
  }

  /// Loops only over the dims that the lengths of later ones vary over.
  double countFrom(std::span<const size_t> space, size_t axis) {
    if (axis == space.size())
      return 1;
    size_t dim = space[axis];
    int64_t end = boundOf(dim, space);
    if (withPadding || std::ranges::none_of(space, [&](size_t other) {
          return std::ranges::contains(signature.dims[other].per, dim);
        }))
      return static_cast<double>(end) * countFrom(space, axis + 1);
    double total = 0;
    for (position[dim] = 0; position[dim] < end; ++position[dim])
      total += countFrom(space, axis + 1);
    return total;
  }

  int64_t boundOf(size_t dim, std::span<const size_t> space) const {
    const std::vector<size_t> &per = signature.dims[dim].per;
    auto isInSpace = [&](size_t parent) { return std::ranges::contains(space, parent); };
    if (withPadding || per.empty() || !std::ranges::all_of(per, isInSpace))
      return frame.dims[dim].extent;
    size_t index = 0;
    for (size_t parent : per)
      index = index * frame.dims[parent].extent + position[parent];
    return frame.dims[dim].lengths.at(index);
  }

  const Signature &signature;
  const Frame &frame;
  bool withPadding;
  Shape position;
};
} // namespace

rf_kernel_run describeKernel(const Signature &signature, const Frame &frame, size_t kernel) {
  const KernelSpec &spec = signature.kernels.at(kernel);
  PositionCounter valid(signature, frame, false), padded(signature, frame, true);
  rf_kernel_run run{};
  run.index = static_cast<int>(kernel);
  run.ops = spec.ops.c_str();
  run.module = spec.module.c_str();
  run.location = spec.location.c_str();
  run.flops = valid.sum(spec.flops);
  run.bytes = valid.sum(spec.bytes);
  run.padded_flops = padded.sum(spec.flops);
  run.padded_bytes = padded.sum(spec.bytes);
  return run;
}

} // namespace rf::runtime
