#include "Library.h"

#include "ContextPool.h"
#include "Observers.h"
#include "OpenLibrary.h"
#include "rf/Runtime/CArrays.h"
#include "rf/Runtime/ResultPool.h"

#include <algorithm>

namespace rf::python {
using runtime::Array;

namespace {
/// An rf_context that acts like a runtime::Context. Its hooks point to it.
class LibraryContext {
public:
  LibraryContext(const OpenLibrary &c, const rf_model *model, const char *entry, int threads,
                 const runtime::Signature &signature)
      : c(c), signature(signature),
        context(c.rf_create_entry_context(model, entry, threads), c.rf_destroy_context),
        pool(std::make_shared<runtime::ResultPool>(2 * signature.outputs.size())) {
    c.check(context != nullptr);
  }

  std::vector<Array> run(const runtime::Arguments &arguments, bool isForTorch,
                         runtime::DeviceOptions chosen) {
    options = std::move(chosen);
    onKernel = observeKernels();
    setHooks(isForTorch);
    setInputs(arguments);
    int status = c.rf_run(context.get());
    if (error)
      std::rethrow_exception(std::exchange(error, nullptr));
    c.check(status == 0);

    std::vector<Array> results;
    for (const runtime::Key &key : signature.outputKeys) {
      rf_array given;
      c.check(c.rf_get_output(context.get(), key.name.c_str(), &given) == 0);
      Array view = runtime::fromC(given).value();
      auto own = std::ranges::find_if(allocated, [&](const Array &array) {
        return array.data == view.data && array.shape == view.shape && array.dtype == view.dtype;
      });
      results.push_back(!key.isSize && own != allocated.end() ? *own : view.copy());
    }
    return results;
  }

  void abandon() { allocated.clear(); }
  size_t workspaceBytes() const { return c.rf_get_workspace_bytes(context.get()); }

private:
  void setInputs(const runtime::Arguments &arguments) {
    c.check(c.rf_clear_inputs(context.get()) == 0 &&
            c.rf_set_stream(context.get(), options.stream) == 0);
    for (size_t i = 0; i < arguments.size(); ++i)
      if (const std::optional<Array> &array = arguments[i]) {
        rf_array plain = toC(
            array->isOnDevice || array->isPlain() ? *array : allocated.emplace_back(array->copy()));
        auto *set = array->isOnDevice ? c.rf_set_device_input : c.rf_set_input;
        c.check(set(context.get(), signature.inputKeys[i].name.c_str(), &plain) == 0);
      }
  }

  /// Runs the `action` of a hook. No exception may pass through the library.
  static bool succeeds(void *user, auto action) noexcept {
    auto &self = *static_cast<LibraryContext *>(user);
    try {
      action(self);
      return true;
    } catch (...) {
      self.error = std::current_exception();
      return false;
    }
  }

  void setHooks(bool isForTorch) {
    rf_hooks hooks{};
    hooks.user = this;
    hooks.shares_openmp = isForTorch ? 1 : 0;
    hooks.should_stop = [](void *user) {
      return succeeds(user, [](auto &) { checkSignals(); }) ? 0 : 1;
    };
    hooks.allocate = [](void *user, const rf_array *result) {
      void *memory = nullptr;
      succeeds(user, [&](LibraryContext &self) { memory = self.allocate(*result); });
      return memory;
    };
    if (onKernel)
      hooks.on_kernel = [](void *user, const rf_kernel_run *run) {
        succeeds(user, [&](LibraryContext &self) { self.onKernel(*run); });
      };
    c.check(c.rf_set_hooks(context.get(), &hooks) == 0);
  }

  void *allocate(const rf_array &result) {
    Array wanted = runtime::fromC(result).value();
    allocated.push_back(options.allocateResult ? options.allocateResult(wanted.dtype, wanted.shape)
                                               : pool->allocate(wanted.dtype, wanted.shape));
    return allocated.back().data;
  }

  const OpenLibrary &c;
  const runtime::Signature &signature;
  std::unique_ptr<rf_context, void (*)(rf_context *)> context;
  std::shared_ptr<runtime::ResultPool> pool;

  // The state of one run.
  runtime::DeviceOptions options;
  runtime::KernelObserver onKernel;
  std::vector<Array> allocated;
  std::exception_ptr error;
};

class LibraryEngine final : public Engine {
public:
  LibraryEngine(const OpenLibrary &library, const std::shared_ptr<rf_model> &model,
                const rf_entry_info &entry, int threads)
      : library(library), signature(entry.signature),
        pool(
            [=, this] {
              return std::make_unique<LibraryContext>(this->library, model.get(), entry.name,
                                                      threads, signature);
            },
            !signature.updates.empty()) {}

  const runtime::Signature &getSignature() const override { return signature; }

  std::vector<Array> run(const runtime::Arguments &arguments, bool isForTorch,
                         runtime::DeviceOptions options) override {
    return pool.borrow()->run(arguments, isForTorch, std::move(options));
  }

  std::unique_ptr<PausedRun> start(const runtime::Arguments &, runtime::DeviceOptions) override {
    throw runtime::Error("a run of a library cannot pause");
  }

  size_t workspaceBytes() const override { return pool.workspaceBytes(); }
  void releaseMemory() override { pool.releaseMemory(); }

private:
  OpenLibrary library;
  runtime::Signature signature;
  ContextPool<LibraryContext> pool;
};
} // namespace

nb::dict loadLibrary(const runtime::Path &path, const runtime::Path &weights, int threads) {
  return raisingAs(PyExc_OSError, [&] {
    OpenLibrary library(path);
    std::shared_ptr<rf_model> model;
    {
      nb::gil_scoped_release release;
      model.reset(library.rf_load_model(weights.c_str(), threads), library.rf_release_model);
    }
    library.check(model != nullptr);
    nb::dict functions;
    for (int i = 0; const rf_entry_info *entry = library.rf_get_entry(i); ++i)
      functions[toText(entry->name)] =
          Function(std::make_unique<LibraryEngine>(library, model, *entry, threads), nb::str(""));
    return functions;
  });
}

} // namespace rf::python
