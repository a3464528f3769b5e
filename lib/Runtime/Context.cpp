#include "rf/Runtime/Context.h"

#include "ResultPool.h"
#include "rf/Runtime/ABI.h"

#include <algorithm>
#include <array>
#include <atomic>

namespace rf::runtime {

/// Null on worker threads.
static thread_local Context *current = nullptr;

Context::Context(const Program &program, int threads)
    : program(program), threads(threads == 0 ? defaultThreadCount() : threads),
      frame(program.signature),
      results(std::make_shared<ResultPool>(2 * program.signature.outputs.size())) {
  if (threads < 0 || threads > kMaxThreads)
    throw Error("the number of threads must be between 1 and ", kMaxThreads, ", not ", threads);
}

void *Context::Slot::reserve(size_t wanted) {
  if (wanted > bytes || !memory) {
    memory.reset();
    bytes = 0;
    memory = allocateBytes(wanted);
    bytes = wanted;
  }
  return memory.get();
}

size_t Context::workspaceBytes() const {
  size_t total = scratch.bytes;
  for (const Slot &slot : slots)
    total += slot.bytes;
  return total;
}

// Compiled code owns no memory and has no destructors, so jumping over it loses nothing.
bool Context::enter() {
  if (setjmp(onError) != 0) // NOLINT(modernize-avoid-setjmp-longjmp)
    return false;
  program.entry();
  std::atomic_thread_fence(std::memory_order_seq_cst); // See Job::work.
  return true;
}

std::vector<Array> Context::run(const Arguments &arguments) {
  frame.bind(arguments, program.weights);
  outputs.resize(program.signature.outputs.size());
  current = this;
  bool succeeded = enter();
  current = nullptr;
  std::vector<Array> finished = std::move(outputs);
  outputs.clear();
  for (Array &input : frame.inputs)
    input.owner.reset();
  if (!succeeded)
    throw Error(error);
  return frame.withSizes(finished);
}

/// The implementation of ABI.h.
struct Services {
  /// Runs `action`, and ends the call if it throws.
  template <typename Action>
  static auto guarded(Action action) {
    try {
      return action(*current);
    } catch (const std::exception &exception) {
      current->error = exception.what();
    }
    std::longjmp(current->onError, 1); // NOLINT(modernize-avoid-setjmp-longjmp)
  }

  static RFBytes view(void *data, size_t bytes) {
    return {data, data, 0, static_cast<int64_t>(bytes), 1};
  }

  static Frame &frame() { return current->frame; }

  static RFBytes output(size_t index) {
    return guarded([&](Context &context) {
      const TensorSpec &spec = context.program.signature.outputs[index];
      Array &array = context.outputs[index];
      array = context.results->allocate(spec.dtype, context.frame.extentsOf(spec.dims));
      return view(array.data, array.bytes());
    });
  }

  static RFBytes workspace(size_t slot, size_t bytes) {
    return guarded([&](Context &context) {
      context.slots.resize(std::max(context.slots.size(), slot + 1));
      return view(context.slots[slot].reserve(bytes), bytes);
    });
  }

  static void bindDim(size_t dim, size_t slot) {
    guarded([&](Context &context) {
      context.frame.bindComputedDim(dim, static_cast<int64_t *>(context.slots[slot].memory.get()));
    });
  }

  static void fail(size_t message, std::array<int64_t, 2> values) {
    guarded([&](Context &context) {
      const std::vector<std::string> &parts = context.program.signature.messages[message];
      std::string text = parts[0];
      for (size_t i = 1; i < parts.size(); ++i)
        text += concat(values.at(i - 1), parts[i]);
      throw Error(text);
    });
  }

  static void parallelFor(ParallelLoop loop, double work, size_t scratchBytes, bool hasInnerLoops) {
    // In element operations: what pays for starting a second thread, and for taking more tasks.
    constexpr double kThreadWork = 16e3, kGrainWork = 8e3;
    constexpr int64_t kGrainsPerThread = 64, kBalancedTasksPerThread = 4;
    Context *context = current;
    if (context && !context->isInParallelLoop) {
      auto tasks = static_cast<double>(loop.tasks);
      loop.threads = static_cast<int>(std::clamp(std::min(tasks, tasks * work / kThreadWork), 1.0,
                                                 static_cast<double>(context->threads)));
      if (hasInnerLoops && loop.tasks < kBalancedTasksPerThread * context->threads &&
          work >= 4 * kThreadWork * context->threads)
        loop.threads = 1;
    }
    // Only outermost loops have scratch memory, and they start on the context's thread.
    if (scratchBytes > 0)
      loop.scratch = guarded([&](Context &owner) {
        constexpr size_t kPage = 4096;
        loop.scratchStride = (scratchBytes + kPage - 1) / kPage * kPage;
        size_t bytes = countBytes({loop.threads}, loop.scratchStride);
        return static_cast<char *>(owner.scratch.reserve(bytes));
      });
    if (loop.threads == 1 || !context)
      return loop.body(loop.captures, 0, loop.tasks, loop.scratch);
    loop.grain = std::max(loop.tasks / (kGrainsPerThread * loop.threads),
                          static_cast<int64_t>(kGrainWork / work) + 1);
    context->isInParallelLoop = true;
    runParallel(loop, context->shareOpenMP);
    context->isInParallelLoop = false;
  }
};

std::span<const Symbol> abiSymbols() {
#define RF_SYMBOL(name)                                                                            \
  Symbol { #name, reinterpret_cast<void *>(name) }
  static const std::array symbols = {RF_SYMBOL(_mlir_ciface_rf_input),
                                     RF_SYMBOL(_mlir_ciface_rf_output),
                                     RF_SYMBOL(_mlir_ciface_rf_workspace),
                                     RF_SYMBOL(_mlir_ciface_rf_dim_lengths),
                                     RF_SYMBOL(_mlir_ciface_rf_bind_dim),
                                     RF_SYMBOL(_mlir_ciface_rf_dim_extent),
                                     RF_SYMBOL(_mlir_ciface_rf_input_width),
                                     RF_SYMBOL(_mlir_ciface_rf_fail),
                                     RF_SYMBOL(rf_parallel_for)};
#undef RF_SYMBOL
  return symbols;
}

} // namespace rf::runtime

using rf::runtime::Services;

// NOLINTBEGIN(bugprone-reserved-identifier)
void _mlir_ciface_rf_input(RFBytes *result, int64_t input) {
  const rf::runtime::Array &array = Services::frame().inputs[input];
  *result = Services::view(array.data, array.bytes());
}

void _mlir_ciface_rf_output(RFBytes *result, int64_t output) { *result = Services::output(output); }

void _mlir_ciface_rf_workspace(RFBytes *result, int64_t slot, int64_t bytes) {
  *result = Services::workspace(slot, bytes);
}

void _mlir_ciface_rf_dim_lengths(RFBytes *result, int64_t dim) {
  std::vector<int32_t> &lengths = Services::frame().dims[dim].lengths;
  *result = Services::view(lengths.data(), lengths.size() * sizeof(int32_t));
}

void _mlir_ciface_rf_bind_dim(int64_t dim, int64_t slot) { Services::bindDim(dim, slot); }

int64_t _mlir_ciface_rf_dim_extent(int64_t dim) { return Services::frame().dims[dim].extent; }

int64_t _mlir_ciface_rf_input_width(int64_t input, int64_t axis) {
  return Services::frame().inputs[input].shape[axis];
}

void _mlir_ciface_rf_fail(int64_t message, int64_t first, int64_t second) {
  Services::fail(message, {first, second});
}
// NOLINTEND(bugprone-reserved-identifier)

void rf_parallel_for(rf::runtime::TaskBody body, void *captures, int64_t tasks, int64_t work,
                     int64_t scratchBytes, int64_t hasInnerLoops) {
  if (tasks > 0)
    Services::parallelFor({body, captures, tasks, 1, 1, nullptr, 0},
                          static_cast<double>(std::max<int64_t>(work, 1)), scratchBytes,
                          hasInnerLoops != 0);
}
