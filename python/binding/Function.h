//===- Function.h - A program that Python calls with a raw dict -----------===//
#pragma once

#include "Errors.h"
#include "rf/Runtime/Device.h"

namespace rf::python {

/// A run that waits at its pause. It must not outlive its engine.
class PausedRun {
public:
  virtual ~PausedRun() = default;

  /// Gives all results. It may be called once.
  virtual std::vector<runtime::Array> resume(std::span<const runtime::Array> answers) = 0;

  /// The results up to the pause.
  std::vector<runtime::Array> first;
};

/// Runs a program for any number of callers at once, and needs no GIL.
class Engine {
public:
  virtual ~Engine() = default;

  virtual const runtime::Signature &getSignature() const = 0;
  /// `isForTorch` says that PyTorch's ops run between the calls.
  virtual std::vector<runtime::Array> run(const runtime::Arguments &arguments, bool isForTorch,
                                          runtime::DeviceOptions options) = 0;
  /// For a program that has a pause and updates no weights. PyTorch's ops run meanwhile.
  virtual std::unique_ptr<PausedRun> start(const runtime::Arguments &arguments,
                                           runtime::DeviceOptions options) = 0;
  /// The most memory that one caller's context has kept between calls.
  virtual size_t workspaceBytes() const = 0;
  /// Frees the contexts that no caller is using.
  virtual void releaseMemory() = 0;
};

class Function {
public:
  Function(std::unique_ptr<Engine> engine, nb::str text);

  /// Ignores keys that the program does not have.
  nb::dict call(nb::handle inputs) const;

  size_t workspaceBytes() const { return engine->workspaceBytes(); }
  void releaseMemory() const { engine->releaseMemory(); }
  nb::str getText() const { return text; }

private:
  friend class PositionalFunction;
  friend class PausedCall;
  class Call;

  std::unique_ptr<Engine> engine;
  nb::str text;
  /// The names of the signature's keys, with their hashes.
  std::vector<nb::str> inputKeys, outputKeys;
};

class PausedCall;

/// Calls a function from a list to a list of PyTorch tensors, which spares a call the lookup of
/// keys and the conversion of outputs that nobody reads.
class PositionalFunction {
public:
  /// The lists name the entries, each once. An input that the program does not have is ignored.
  PositionalFunction(const Function &function, const nb::list &inputs, const nb::list &outputs);

  nb::list call(const nb::list &entries) const;
  /// Runs a program up to its pause, and gives those of the outputs that come before it.
  std::pair<nb::list, std::unique_ptr<PausedCall>> start(const nb::list &entries) const;
  /// The positions of those outputs that the program reads after its pause.
  std::vector<size_t> getReread() const;

private:
  friend class PausedCall;

  void pass(Function::Call &call, const nb::list &entries) const;

  const Function &function;
  /// Positions among the keys.
  std::vector<std::optional<size_t>> inputs;
  std::vector<size_t> outputs;
};

/// Keeps its inputs and its workspace until it is resumed or dropped.
class PausedCall {
public:
  PausedCall();
  ~PausedCall();

  /// False once it has been resumed, or if an input has got other memory.
  bool canResume() const;
  /// Gives the outputs that come after the pause.
  nb::list resume(const nb::list &answers);

private:
  friend class PositionalFunction;

  /// The PositionalFunction.
  nb::object owner;
  std::unique_ptr<Function::Call> call;
  std::unique_ptr<PausedRun> run;
};

} // namespace rf::python
