//===- Library.cpp - The C interface of compiled libraries ----------------===//
#include "EntryList.h"
#include "rf/Runtime/CArrays.h"
#include "rf/Runtime/CommandLine.h"
#include "rf/Runtime/Context.h"

#include <algorithm>
#include <cxxabi.h>
#include <utility>

using namespace rf::runtime;

struct rf_model {
  /// Loads the first `count` entry points.
  rf_model(const char *weights, int threads, size_t count) {
    checkThreadCount(threads);
    for (const CompiledEntry &entry : rf_compiled.getRunnableEntries().first(count)) {
      auto program = std::make_shared<Program>(entry);
      program->load(loadWeights(program->signature, weights ? weights : "(no file given)"),
                    threads);
      for (const auto &earlier : programs)
        program->shareWith(*earlier);
      programs.push_back(std::move(program));
    }
  }

  std::shared_ptr<const Program> find(const char *entry) const {
    std::string names;
    for (const auto &program : programs) {
      if (!entry || program->name == entry)
        return program;
      names += concat(names.empty() ? "'" : ", '", program->name, "'");
    }
    throw Error("the library has no entry point '", entry, "', only ", names);
  }

  std::vector<std::shared_ptr<const Program>> programs;
};

struct rf_context {
  rf_context(std::shared_ptr<const Program> shared, int threads)
      : program(std::move(shared)), context(*program, threads),
        arguments(program->signature.inputKeys.size()) {}

  std::shared_ptr<const Program> program;
  Context context;
  Arguments arguments;
  std::vector<Array> results;
  bool isRunning = false, hasSucceeded = false;
  rf_hooks hooks{};
};

static thread_local std::string lastError;
static thread_local bool lastErrorIsDevice = false;

template <typename Action>
static int statusOf(Action action) {
  try {
    action();
    return 0;
  } catch (const std::exception &exception) {
    lastError = exception.what();
    lastErrorIsDevice = dynamic_cast<const DeviceError *>(&exception) != nullptr;
  } catch (const abi::__forced_unwind &) { // The thread is cancelled.
    throw;
  } catch (...) {
    lastError = "a hook has thrown an exception";
    lastErrorIsDevice = false;
  }
  return -1;
}

template <typename Action>
static auto resultOrNull(Action action) {
  decltype(action()) result = nullptr;
  statusOf([&] { result = action(); });
  return result;
}

static void requireNonNull(const auto *...pointers) {
  if ((!pointers || ...))
    throw Error("an argument is NULL");
}

const char *rf_last_error() { return lastError.c_str(); }
int rf_last_error_is_device() { return lastErrorIsDevice ? 1 : 0; }

const rf_entry_info *rf_get_entry(int index) {
  return resultOrNull([&] {
    static const EntryList list(rf_compiled.getEntries());
    if (index < 0 || std::cmp_greater_equal(index, list.entries.size()))
      throw Error("the library has no entry point number ", index);
    return &list.entries[index];
  });
}

rf_model *rf_load_model(const char *weights, int threads) {
  return resultOrNull([&] { return new rf_model(weights, threads, rf_compiled.count); });
}

void rf_release_model(rf_model *model) { delete model; }

rf_context *rf_create_entry_context(const rf_model *model, const char *entry, int threads) {
  return resultOrNull([&] {
    requireNonNull(model);
    return new rf_context(model->find(entry), threads);
  });
}

rf_context *rf_create_context(const char *weights, int threads) {
  return resultOrNull(
      [&] { return new rf_context(rf_model(weights, threads, 1).find(nullptr), threads); });
}

void rf_destroy_context(rf_context *context) { delete context; }

static int setInput(rf_context *context, const char *key, const rf_array *array, bool isOnDevice) {
  return statusOf([&] {
    requireNonNull(context, key, array);
    std::optional<size_t> index = context->program->signature.findInputKey(key);
    if (!index)
      throw Error("the program has no input '", key, "'");
    std::optional<Array> view = fromC(*array);
    if (!view)
      throw Error("input '", key, "' has no known dtype or no shape");
    if (view->bytes() > 0 && !view->data)
      throw Error("input '", key, "' has no data");
    view->isOnDevice = isOnDevice;
    context->arguments[*index] = std::move(view);
  });
}

int rf_set_input(rf_context *context, const char *key, const rf_array *array) {
  return setInput(context, key, array, /*isOnDevice=*/false);
}

int rf_set_device_input(rf_context *context, const char *key, const rf_array *array) {
  return setInput(context, key, array, /*isOnDevice=*/true);
}

int rf_clear_inputs(rf_context *context) {
  return statusOf([&] {
    requireNonNull(context);
    std::ranges::fill(context->arguments, std::nullopt);
  });
}

int rf_set_stream(rf_context *context, void *stream) {
  return statusOf([&] {
    requireNonNull(context);
    context->context.deviceOptions.stream = stream;
  });
}

static Array allocateWithHook(const rf_context &context, DType dtype, const Shape &shape) {
  constexpr size_t kAlignment = 64;
  Array array;
  array.dtype = dtype;
  array.shape = shape;
  array.isOnDevice = context.program->device != nullptr;
  rf_array wanted = toC(array);
  array.data = context.hooks.allocate(context.hooks.user, &wanted);
  if ((!array.data && array.bytes() > 0) ||
      reinterpret_cast<uintptr_t>(array.data) % kAlignment != 0)
    throw Error("the hook has given no memory, aligned to ", kAlignment, " bytes, for a result of ",
                array.bytes(), " bytes");
  return array;
}

int rf_set_hooks(rf_context *context, const rf_hooks *hooks) {
  return statusOf([&] {
    requireNonNull(context, hooks);
    const rf_hooks &kept = context->hooks = *hooks;
    Context &inner = context->context;
    inner.shareOpenMP = kept.shares_openmp != 0;
    inner.deviceOptions.allocateResult = nullptr;
    inner.onKernel = nullptr;
    inner.poll = nullptr;
    if (kept.allocate)
      inner.deviceOptions.allocateResult = [context](DType dtype, const Shape &shape) {
        return allocateWithHook(*context, dtype, shape);
      };
    if (kept.on_kernel)
      inner.onKernel = [&kept](const rf_kernel_run &run) { kept.on_kernel(kept.user, &run); };
    if (kept.should_stop)
      inner.poll = [&kept] {
        if (kept.should_stop(kept.user) != 0)
          throw Error("the hook has stopped the run");
      };
  });
}

int rf_run(rf_context *context) {
  return statusOf([&] {
    requireNonNull(context);
    if (std::exchange(context->isRunning, true))
      throw Error("the context is running already");
    std::unique_ptr<bool, void (*)(bool *)> end(&context->isRunning,
                                                [](bool *flag) { *flag = false; });
    context->hasSucceeded = false;
    // The last results live until there are new ones, since the caller may have set one as an
    // input.
    context->results = context->context.run(context->arguments);
    context->hasSucceeded = true;
  });
}

int rf_get_output(const rf_context *context, const char *key, rf_array *array) {
  return statusOf([&] {
    requireNonNull(context, key, array);
    if (!context->hasSucceeded)
      throw Error("there are no results, as the last run failed or none was made");
    const std::vector<Key> &keys = context->program->signature.outputKeys;
    auto found = std::ranges::find(keys, std::string_view(key), &Key::name);
    if (found == keys.end())
      throw Error("the program has no output '", key, "'");
    *array = toC(context->results[found - keys.begin()]);
  });
}

int64_t rf_get_workspace_bytes(const rf_context *context) {
  return statusOf([&] { requireNonNull(context); }) == 0
             ? static_cast<int64_t>(context->context.workspaceBytes())
             : -1;
}
