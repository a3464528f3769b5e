//===- Source.h - A traced program with its weights -----------------------===//
#pragma once

#include "Function.h"
#include "rf/Driver/Compiler.h"
#include "rf/IR/Dialect.h"
#include "rf/Runtime/Files.h"

namespace rf::python {

/// The file name of locations in the text itself.
constexpr const char *kTextName = "<trace>";

/// Errors of the compiler are raised as `CompileError`, and its remarks as `CompilerWarning`.
class Source {
public:
  /// Parses and verifies the text, and borrows the weights until a function has taken them.
  Source(const std::string &text, const nb::dict &weights);

  /// The same program in another precision. With `shrinks`, its weights take that form.
  Source withPrecision(Precision precision, bool shrinks) const;

  /// Writes the program, and its weights beside it if it has some: all of that or nothing.
  void save(const runtime::Path &path) const;

  /// With 0 threads, the function uses runtime::defaultThreadCount().
  Function compile(Target target, int threads) const;
  Function interpret() const;

  /// For each output, the names of the inputs that its gradient can reach.
  std::vector<std::vector<std::string>> findSources() const;
  /// The program that appendBackwardPass makes of this one. `sources` name inputs.
  Source withBackwardPass(const std::vector<int64_t> &answered,
                          const std::vector<std::string> &sources) const;

private:
  Source copy() const;
  void print();

  std::shared_ptr<MLIRContext> context;
  OwningOpRef<ModuleOp> module;
  std::string printed;
  runtime::NamedArrays weights;
  std::vector<nb::object> holders;
};

/// Whether the compiler finds that a program reads padding. False if the text is invalid.
bool readsPadding(const std::string &text);

/// A context with the compiler's dialects.
std::shared_ptr<MLIRContext> createContext();

} // namespace rf::python
