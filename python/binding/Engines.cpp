#include "Engines.h"

#include "ContextPool.h"
#include "Observers.h"
#include "rf/Driver/Interpreted.h"
#include "rf/IR/Signature.h"
#include "rf/Runtime/Context.h"

namespace rf::python {
using runtime::Arguments;
using runtime::Array;
using runtime::NamedArrays;

namespace {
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
    if constexpr (requires { context->onKernel; })
      context->onKernel = observeKernels();
    return context->resume(answers);
  }

  ContextPointer context;
};

class NativeEngine final : public Engine {
public:
  NativeEngine(LoadedCode code, const NamedArrays &weights, int threads)
      : owner(std::move(code.owner)), program(load(code.entry, weights, threads)),
        pool([this, threads] { return std::make_unique<runtime::Context>(program, threads); },
             !program.signature.updates.empty()) {}

  const runtime::Signature &getSignature() const override { return program.signature; }

  std::vector<Array> run(const Arguments &arguments, bool isForTorch,
                         runtime::DeviceOptions options) override {
    return borrow(isForTorch, std::move(options))->run(arguments);
  }

  std::unique_ptr<PausedRun> start(const Arguments &arguments,
                                   runtime::DeviceOptions options) override {
    return Paused<Loan>::start(borrow(/*isForTorch=*/true, std::move(options)), arguments);
  }

  size_t workspaceBytes() const override { return pool.workspaceBytes(); }
  void releaseMemory() override { pool.releaseMemory(); }

private:
  using Loan = ContextPool<runtime::Context>::Loan;

  static runtime::Program load(const runtime::CompiledEntry &code, const NamedArrays &weights,
                               int threads) {
    runtime::Program program(code);
    program.load(bindWeights(program.signature, weights), threads);
    return program;
  }

  Loan borrow(bool isForTorch, runtime::DeviceOptions options) {
    Loan context = pool.borrow();
    context->shareOpenMP = isForTorch;
    context->poll = checkSignals;
    context->onKernel = observeKernels();
    context->deviceOptions = std::move(options);
    return context;
  }

  std::shared_ptr<void> owner;
  runtime::Program program;
  ContextPool<runtime::Context> pool;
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
