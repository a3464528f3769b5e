#include "Engines.h"

#include "rf/Driver/Interpreted.h"
#include "rf/IR/Signature.h"
#include "rf/Runtime/Context.h"

#include "llvm/ADT/ScopeExit.h"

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

/// Gives each concurrent caller a context of its own, and keeps them for later calls. If the
/// program updates weights, callers take turns with one context instead, so that no update is lost.
class NativeEngine final : public Engine {
public:
  NativeEngine(LoadedCode code, const NamedArrays &weights, int threads)
      : owner(std::move(code.owner)), program(code.signature, code.entry, code.device),
        threads(threads) {
    program.load(bindWeights(program.signature, weights), threads);
    idle.push_back(take());
  }

  const runtime::Signature &getSignature() const override { return program.signature; }

  std::vector<Array> run(const Arguments &arguments, bool isForTorch,
                         runtime::DeviceOptions options) override {
    std::unique_lock turn(turns, std::defer_lock);
    if (!program.signature.updates.empty())
      turn.lock();
    std::unique_ptr<runtime::Context> context = take();
    llvm::scope_exit giveBack([&] {
      std::scoped_lock lock(mutex);
      largestWorkspace = std::max(largestWorkspace, context->workspaceBytes());
      idle.push_back(std::move(context));
    });
    context->shareOpenMP = isForTorch;
    context->poll = checkSignals;
    context->deviceOptions = std::move(options);
    return context->run(arguments);
  }

  size_t workspaceBytes() const override {
    std::scoped_lock lock(mutex);
    return largestWorkspace;
  }

private:
  std::unique_ptr<runtime::Context> take() {
    std::scoped_lock lock(mutex);
    if (idle.empty())
      return std::make_unique<runtime::Context>(program, threads);
    std::unique_ptr<runtime::Context> context = std::move(idle.back());
    idle.pop_back();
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
        signature(ProgramSignature(function).toJSON()),
        interpreted(function, signature, bindWeights(signature, weights)) {}

  const runtime::Signature &getSignature() const override { return signature; }

  std::vector<Array> run(const Arguments &arguments, bool, runtime::DeviceOptions) override {
    std::scoped_lock lock(mutex);
    return interpreted.run(arguments);
  }

  size_t workspaceBytes() const override { return 0; }

private:
  std::shared_ptr<MLIRContext> context;
  OwningOpRef<ModuleOp> module;
  func::FuncOp function;
  runtime::Signature signature;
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
