#include "Engines.h"

#include "rf/Driver/Interpreted.h"
#include "rf/IR/Signature.h"
#include "rf/Runtime/Context.h"

#include <nanobind/nanobind.h>

#include <mutex>
#include <unistd.h>

namespace rf::python {
using runtime::Arguments;
using runtime::Array;
using runtime::NamedArrays;

namespace {
/// Lets Ctrl-C end a loop. Python handles signals on the main thread only.
void checkSignals() {
  if (gettid() != getpid())
    return;
  nanobind::gil_scoped_acquire acquire;
  if (PyErr_CheckSignals() != 0)
    throw nanobind::python_error();
}

/// Has a context to itself.
template <typename ContextPointer>
struct Paused final : PausedRun {
  static std::unique_ptr<PausedRun> start(ContextPointer context, const Arguments &arguments) {
    auto paused = std::make_unique<Paused>();
    paused->first = context->start(arguments);
    paused->context = std::move(context);
    return paused;
  }

  std::vector<Array> resume(std::span<const Array> answers) override {
    return context->resume(answers);
  }

  ContextPointer context;
};

/// Gives each concurrent caller a context of its own, and keeps them for later calls. If the
/// program updates weights, callers take turns with one context instead, so that no update is lost.
class NativeEngine final : public Engine {
public:
  NativeEngine(LoadedCode code, const NamedArrays &weights, int threads)
      : owner(std::move(code.owner)), program(code.signature, code.entry, code.device),
        threads(threads) {
    program.load(bindWeights(program.signature, weights), threads);
    idle.push_back(std::make_unique<runtime::Context>(program, threads));
  }

  const runtime::Signature &getSignature() const override { return program.signature; }

  std::vector<Array> run(const Arguments &arguments, bool isForTorch,
                         runtime::DeviceOptions options) override {
    std::unique_lock turn(turns, std::defer_lock);
    if (!program.signature.updates.empty())
      turn.lock();
    return borrow(isForTorch, std::move(options))->run(arguments);
  }

  std::unique_ptr<PausedRun> start(const Arguments &arguments,
                                   runtime::DeviceOptions options) override {
    return Paused<Loan>::start(borrow(/*isForTorch=*/true, std::move(options)), arguments);
  }

  size_t workspaceBytes() const override {
    std::scoped_lock lock(mutex);
    return largestWorkspace;
  }

  void releaseMemory() override {
    if (!program.signature.updates.empty()) // The one context holds their values.
      return;
    std::vector<std::unique_ptr<runtime::Context>> unused; // It is destroyed without the lock.
    std::scoped_lock lock(mutex);
    unused.swap(idle);
  }

private:
  struct GiveBack {
    NativeEngine *engine;

    void operator()(runtime::Context *context) const {
      context->abandon(); // This may need the GIL, so it comes before the lock.
      std::scoped_lock lock(engine->mutex);
      engine->largestWorkspace = std::max(engine->largestWorkspace, context->workspaceBytes());
      engine->idle.emplace_back(context);
    }
  };
  using Loan = std::unique_ptr<runtime::Context, GiveBack>;

  Loan borrow(bool isForTorch, runtime::DeviceOptions options) {
    std::scoped_lock lock(mutex);
    if (idle.empty())
      idle.push_back(std::make_unique<runtime::Context>(program, threads));
    Loan context(idle.back().release(), {this});
    idle.pop_back();
    context->shareOpenMP = isForTorch;
    context->poll = checkSignals;
    context->deviceOptions = std::move(options);
    return context;
  }

  std::shared_ptr<void> owner;
  runtime::Program program;
  int threads;
  std::mutex turns;
  mutable std::mutex mutex;
  std::vector<std::unique_ptr<runtime::Context>> idle;
  size_t largestWorkspace = 0;
};

class InterpreterEngine final : public Engine {
public:
  InterpreterEngine(std::shared_ptr<MLIRContext> context, OwningOpRef<ModuleOp> module,
                    const NamedArrays &weights)
      : context(std::move(context)), module(std::move(module)),
        function(this->module->lookupSymbol<func::FuncOp>("main")),
        signature(ProgramSignature(function).toJSON()), weights(bindWeights(signature, weights)),
        interpreted(function, signature, this->weights) {}

  const runtime::Signature &getSignature() const override { return signature; }

  std::vector<Array> run(const Arguments &arguments, bool, runtime::DeviceOptions) override {
    std::scoped_lock lock(mutex);
    return interpreted.run(arguments);
  }

  std::unique_ptr<PausedRun> start(const Arguments &arguments, runtime::DeviceOptions) override {
    return Paused<std::unique_ptr<InTurns>>::start(
        std::make_unique<InTurns>(InTurns{{function, signature, weights}, mutex}), arguments);
  }

  size_t workspaceBytes() const override { return 0; }
  void releaseMemory() override {}

private:
  /// A further context, which shares MLIR's with the others.
  struct InTurns {
    std::vector<Array> start(const Arguments &arguments) {
      std::scoped_lock lock(mutex);
      return interpreted.start(arguments);
    }

    std::vector<Array> resume(std::span<const Array> answers) {
      std::scoped_lock lock(mutex);
      return interpreted.resume(answers);
    }

    InterpretedContext interpreted;
    std::mutex &mutex;
  };

  std::shared_ptr<MLIRContext> context;
  OwningOpRef<ModuleOp> module;
  func::FuncOp function;
  runtime::Signature signature;
  std::vector<Array> weights;
  InterpretedContext interpreted;
  /// The context serves one thread at a time.
  std::mutex mutex;
};
} // namespace

std::unique_ptr<Engine> createNativeEngine(LoadedCode code, const NamedArrays &weights,
                                           int threads) {
  return std::make_unique<NativeEngine>(std::move(code), weights, threads);
}

std::unique_ptr<Engine> createInterpreterEngine(std::shared_ptr<MLIRContext> context,
                                                OwningOpRef<ModuleOp> module,
                                                const NamedArrays &weights) {
  return std::make_unique<InterpreterEngine>(std::move(context), std::move(module), weights);
}

} // namespace rf::python
