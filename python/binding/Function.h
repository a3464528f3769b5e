//===- Function.h - A program that Python calls with a raw dict -----------===//
#pragma once

#include "Errors.h"
#include "rf/Runtime/Device.h"

namespace rf::python {

/// Runs a program for any number of callers at once, and needs no GIL.
class Engine {
public:
  virtual ~Engine() = default;

  virtual const runtime::Signature &getSignature() const = 0;
  /// `isForTorch` says that PyTorch's ops run between the calls.
  virtual std::vector<runtime::Array> run(const runtime::Arguments &arguments, bool isForTorch,
                                          runtime::DeviceOptions options) = 0;
  /// The most memory that one caller's context has kept between calls.
  virtual size_t workspaceBytes() const = 0;
};

class Function {
public:
  Function(std::unique_ptr<Engine> engine, nb::str text);

  /// Ignores keys that the program does not have.
  nb::dict call(nb::handle inputs) const;

  size_t workspaceBytes() const { return engine->workspaceBytes(); }
  nb::str getText() const { return text; }

private:
  friend class PositionalFunction;
  class Call;

  std::unique_ptr<Engine> engine;
  nb::str text;
  /// The names of the signature's keys, with their hashes.
  std::vector<nb::str> inputKeys, outputKeys;
};

/// Calls a function from a list to a list of PyTorch tensors, which spares a call the lookup of
/// keys and the conversion of outputs that nobody reads.
class PositionalFunction {
public:
  /// The lists name the entries, each once. An input that the program does not have is ignored.
  PositionalFunction(const Function &function, const nb::list &inputs, const nb::list &outputs);

  nb::list call(const nb::list &entries) const;

private:
  const Function &function;
  /// Positions among the keys.
  std::vector<std::optional<size_t>> inputs;
  std::vector<size_t> outputs;
};

} // namespace rf::python
