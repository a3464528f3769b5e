#include "rf/Runtime/ABI.h"

#include "Fiber.h"
#include "KernelWork.h"
#include "Running.h"
#include "rf/Runtime/ResultPool.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace rf::runtime {

/// The implementation of ABI.h.
struct Services {
  /// Runs `action`, and ends the call if it throws.
  template <typename Action>
  static auto guarded(Action action) {
    try {
      return action(*current);
    } catch (...) {
      current->error = std::current_exception();
    }
    std::longjmp(current->onError, 1); // NOLINT(modernize-avoid-setjmp-longjmp)
  }

  static RFBytes view(void *data, size_t bytes) {
    return {data, data, 0, static_cast<int64_t>(bytes), 1};
  }

  static Frame &frame() { return current->frame; }

  /// For the calls that only code for a GPU makes.
  template <typename Action>
  static auto onDevice(Action action) {
    return guarded([&](Context &context) { return action(*context.device); });
  }

  static RFBytes input(size_t index) {
    return guarded([&](Context &context) {
      const Array &array =
          (context.loading ? context.program.weights : context.frame.inputs)[index];
      return view(context.device ? context.device->input(index, array) : array.data, array.bytes());
    });
  }

  template <typename Entry>
  static RFBytes share(Context &context, std::vector<Entry> &table) {
    auto bytes = std::as_bytes(std::span(table));
    return view(context.device ? context.device->upload(&table, bytes) : table.data(),
                bytes.size());
  }

  static RFBytes lengths(size_t dim) {
    return guarded(
        [&](Context &context) { return share(context, context.frame.dims[dim].lengths); });
  }

  static RFBytes starts(size_t dim) {
    return guarded([&](Context &context) {
      const std::vector<int32_t> &lengths = context.frame.dims[dim].lengths;
      std::vector<int64_t> &sums = context.starts[dim];
      sums.assign(lengths.size() + 1, 0);
      std::inclusive_scan(lengths.begin(), lengths.end(), sums.begin() + 1, std::plus(),
                          int64_t{0});
      return share(context, sums);
    });
  }

  static void poll() {
    constexpr std::chrono::milliseconds kInterval(100);
    if (!current->poll)
      return;
    if (auto now = std::chrono::steady_clock::now(); now >= current->nextPoll) {
      current->nextPoll = now + kInterval;
      guarded([](Context &context) { context.poll(); });
    }
  }

  /// Nothing may follow here: the compiler would keep the first thread's address of `current`.
  static void pause() { current->fiber->suspend(); }

  static int threads() { return current->threads; }
  static Program *loading() { return current->loading; }

  static RFBytes constant(size_t index) {
    const Program &program = current->program;
    return view(program.constants[index].get(), program.signature.constants[index]);
  }

  static std::chrono::steady_clock::time_point whenIdle(Context &context) {
    if (context.device)
      context.device->wait();
    return std::chrono::steady_clock::now();
  }

  static void beginKernel() {
    if (current->onKernel)
      guarded([](Context &context) { context.kernelStart = whenIdle(context); });
  }

  static void endKernel(size_t index) {
    if (current->onKernel)
      guarded([&](Context &context) {
        auto end = whenIdle(context);
        rf_kernel_run run = describeKernel(context.program.signature, context.frame, index);
        run.entry = context.program.name.c_str();
        run.start = std::chrono::nanoseconds(context.kernelStart.time_since_epoch()).count();
        run.duration = std::chrono::nanoseconds(end - context.kernelStart).count();
        context.onKernel(run);
      });
  }

  static RFBytes output(size_t index) {
    return guarded([&](Context &context) {
      const TensorSpec &spec = context.program.signature.outputs[index];
      Shape shape = context.frame.extentsOf(spec.dims);
      size_t bytes = countBytes(shape, info(spec.dtype).size);
      if (context.device)
        return view(context.device->output(index, spec.dtype, shape).data, bytes);
      const auto &allocate = context.deviceOptions.allocateResult;
      context.outputs[index] = allocate && !spec.isWeight
                                   ? allocate(spec.dtype, shape)
                                   : context.results->allocate(spec.dtype, std::move(shape));
      return view(context.outputs[index].data, bytes);
    });
  }

  static void *slotOf(Context &context, size_t slot, size_t bytes) {
    if (context.device)
      return context.device->workspace(slot, bytes);
    context.slots.resize(std::max(context.slots.size(), slot + 1));
    return context.slots[slot].reserve(bytes);
  }

  static RFBytes workspace(size_t slot, size_t bytes) {
    return guarded([&](Context &context) { return view(slotOf(context, slot, bytes), bytes); });
  }

  // These two get slots that have been asked for before.
  static RFBytes growWorkspace(size_t slot, size_t bytes) {
    return guarded([&](Context &context) {
      return view(context.device ? context.device->growWorkspace(slot, bytes)
                                 : context.slots[slot].grow(bytes),
                  bytes);
    });
  }
  static void swapWorkspace(size_t slot, size_t other) {
    if (current->device)
      current->device->swapWorkspace(slot, other);
    else
      std::swap(current->slots[slot], current->slots[other]);
  }

  static void copyDim(size_t dim, size_t source) {
    guarded([&](Context &context) { context.frame.dims[dim] = context.frame.dims[source]; });
  }

  static void bindDim(size_t dim, size_t slot) {
    guarded([&](Context &context) {
      size_t bytes = context.frame.countLengths(dim) * sizeof(int64_t);
      void *lengths = slotOf(context, slot, bytes);
      if (context.device)
        lengths = context.device->download(lengths, bytes);
      context.frame.bindComputedDim(dim, static_cast<int64_t *>(lengths));
    });
  }

  static void check(size_t message, std::array<const void *, 3> places) {
    guarded([&](Context &context) {
      if (context.device)
        return context.device->check(message, places);
      auto value = [&](size_t i) {
        return places[i] ? *static_cast<const int64_t *>(places[i]) : 0;
      };
      if (*static_cast<const char *>(places[0]) == 0)
        context.program.signature.fail(message, {value(1), value(2)});
    });
  }

  static void *staging(int64_t bytes) {
    return guarded([&](Context &context) {
      return context.device ? context.device->staging(bytes) : context.staging.reserve(bytes);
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
        size_t bytes = 0;
        if (__builtin_mul_overflow(loop.scratchStride, loop.threads, &bytes))
          throw std::bad_alloc();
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

} // namespace rf::runtime

using rf::runtime::Gemm;
using rf::runtime::Services;

void _mlir_ciface_rf_input(RFBytes *result, int64_t input) { *result = Services::input(input); }

void _mlir_ciface_rf_output(RFBytes *result, int64_t output) { *result = Services::output(output); }

void _mlir_ciface_rf_workspace(RFBytes *result, int64_t slot, int64_t bytes) {
  *result = Services::workspace(slot, bytes);
}

void _mlir_ciface_rf_grow_workspace(RFBytes *result, int64_t slot, int64_t bytes) {
  *result = Services::growWorkspace(slot, bytes);
}
void _mlir_ciface_rf_swap_workspace(int64_t slot, int64_t other) {
  Services::swapWorkspace(slot, other);
}
void _mlir_ciface_rf_copy_dim(int64_t dim, int64_t source) { Services::copyDim(dim, source); }
void _mlir_ciface_rf_dim_lengths(RFBytes *result, int64_t dim) { *result = Services::lengths(dim); }

void _mlir_ciface_rf_dim_starts(RFBytes *result, int64_t dim) { *result = Services::starts(dim); }

int64_t _mlir_ciface_rf_dim_total(int64_t dim) {
  const std::vector<int32_t> &lengths = Services::frame().dims[dim].lengths;
  return std::accumulate(lengths.begin(), lengths.end(), int64_t{0});
}

void _mlir_ciface_rf_poll() { Services::poll(); }

void _mlir_ciface_rf_pause() { Services::pause(); }
int64_t _mlir_ciface_rf_thread_count() { return Services::threads(); }

int64_t _mlir_ciface_rf_is_loading() { return Services::loading() ? 1 : 0; }

void _mlir_ciface_rf_constant(RFBytes *result, int64_t constant) {
  *result = Services::constant(constant);
}

void _mlir_ciface_rf_begin_kernel() { Services::beginKernel(); }
void _mlir_ciface_rf_end_kernel(int64_t kernel) { Services::endKernel(kernel); }

void _mlir_ciface_rf_release_weight(int64_t input) { Services::loading()->weights[input] = {}; }

void _mlir_ciface_rf_bind_dim(int64_t dim, int64_t slot) { Services::bindDim(dim, slot); }

int64_t _mlir_ciface_rf_dim_extent(int64_t dim) { return Services::frame().dims[dim].extent; }

int64_t _mlir_ciface_rf_input_width(int64_t input, int64_t axis) {
  return Services::frame().inputs[input].shape[axis];
}

void _mlir_ciface_rf_check(int64_t message, const void *condition, const void *first,
                           const void *second) {
  Services::check(message, {condition, first, second});
}

void _mlir_ciface_rf_upload(RFBytes *result, const void *host, int64_t bytes) {
  std::span table(static_cast<const std::byte *>(host), bytes);
  *result =
      Services::view(Services::onDevice([&](auto &gpu) { return gpu.upload(host, table); }), bytes);
}

void _mlir_ciface_rf_download(RFBytes *result, const void *device, int64_t bytes) {
  *result = Services::view(
      Services::onDevice([&](auto &gpu) { return gpu.download(device, bytes); }), bytes);
}

void _mlir_ciface_rf_launch(int64_t kernel, const RFBytes *arguments, int64_t tasks, int64_t work,
                            int64_t scratchBytes, int64_t sharedBytes, int64_t hasTeams) {
  std::span words(static_cast<const int64_t *>(arguments->aligned), arguments->size);
  if (tasks > 0)
    Services::onDevice([&](auto &gpu) {
      gpu.launch({kernel, words, tasks, work, scratchBytes, sharedBytes, hasTeams != 0});
    });
}

void _mlir_ciface_rf_staging(RFBytes *result, int64_t bytes) {
  *result = Services::view(Services::staging(bytes), bytes);
}

int64_t _mlir_ciface_rf_staging_limit() {
  return Services::onDevice([](auto &gpu) { return gpu.stagingLimit(); });
}

void _mlir_ciface_rf_gemm_f32(const RFMatrices *lhs, const RFMatrices *rhs,
                              const RFMatrices *residual, const RFMatrices *bias,
                              const RFMatrices *result, int64_t epilogue) {
  Services::onDevice([&](auto &gpu) {
    gpu.multiply(Gemm::from(sizeof(float), *lhs, *rhs, *residual, *bias, *result, epilogue));
  });
}

void _mlir_ciface_rf_gemm_bf16(const RFMatrices *lhs, const RFMatrices *rhs,
                               const RFMatrices *residual, const RFMatrices *bias,
                               const RFMatrices *result, int64_t epilogue) {
  Services::onDevice([&](auto &gpu) {
    gpu.multiply(Gemm::from(sizeof(uint16_t), *lhs, *rhs, *residual, *bias, *result, epilogue));
  });
}

void _mlir_ciface_rf_gemm_f64(const RFMatrices *lhs, const RFMatrices *rhs,
                              const RFMatrices *residual, const RFMatrices *bias,
                              const RFMatrices *result, int64_t epilogue) {
  Services::onDevice([&](auto &gpu) {
    gpu.multiply(Gemm::from(sizeof(double), *lhs, *rhs, *residual, *bias, *result, epilogue));
  });
}

void rf_parallel_for(rf::runtime::TaskBody body, void *captures, int64_t tasks, int64_t work,
                     int64_t scratchBytes, int64_t hasInnerLoops) {
  if (tasks > 0)
    Services::parallelFor({body, captures, tasks, 1, 1, nullptr, 0},
                          static_cast<double>(std::max<int64_t>(work, 1)), scratchBytes,
                          hasInnerLoops != 0);
}
