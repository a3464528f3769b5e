#include "Source.h"

#include "Arrays.h"
#include "Engines.h"
#include "rf/Autodiff/Pause.h"
#include "rf/Driver/Interpreted.h"
#include "rf/Driver/Pipelines.h"
#include "rf/Driver/ShrinkWeights.h"
#include "rf/IR/Dims.h"
#include "rf/IR/FormatVersion.h"
#include "rf/IR/Signature.h"

#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/ADT/StringExtras.h"

#include <array>

namespace rf::python {

namespace {
/// Collects the diagnostics of a context while it lives. That needs no GIL.
class Diagnostics {
public:
  explicit Diagnostics(MLIRContext *context)
      : handler(context, [this](Diagnostic &diagnostic) { add(diagnostic); }) {}

  /// Issues the warnings, and then raises the errors if `result` is a failure.
  void report(LogicalResult result) const {
    for (const Warning &warning : warnings)
      nb::module_::import_("warnings")
          .attr("warn_explicit")(toText(warning.message), errorClass("CompilerWarning"),
                                 toText(warning.file), warning.line);
    if (failed(result))
      raise(errorClass("CompileError"), llvm::join(errors, "\n"));
  }

private:
  struct Warning {
    std::string message, file;
    unsigned line;
  };

  void add(Diagnostic &diagnostic) {
    std::string message = diagnostic.str();
    for (const Diagnostic &note : diagnostic.getNotes())
      message += "\n" + describeLocation(note.getLocation()) + "note: " + note.str();
    if (diagnostic.getSeverity() == DiagnosticSeverity::Error) {
      errors.push_back(describeLocation(diagnostic.getLocation()) + message);
      return;
    }
    auto place = diagnostic.getLocation()->findInstanceOf<FileLineColLoc>();
    warnings.push_back(
        {message, place ? place.getFilename().str() : kTextName, place ? place.getLine() : 0});
  }

  std::vector<std::string> errors;
  std::vector<Warning> warnings;
  ScopedDiagnosticHandler handler;
};
} // namespace

std::shared_ptr<MLIRContext> createContext() {
  DialectRegistry registry;
  registerDialects(registry);
  auto context = std::make_shared<MLIRContext>(registry, MLIRContext::Threading::DISABLED);
  context->printOpOnDiagnostic(false);
  return context;
}

bool readsPadding(const std::string &text) {
  std::shared_ptr<MLIRContext> context = createContext();
  bool hasRemark = false;
  ScopedDiagnosticHandler handler(context.get(), [&](Diagnostic &diagnostic) {
    hasRemark |= diagnostic.getSeverity() == DiagnosticSeverity::Remark;
  });
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(text, context.get(), kTextName);
  PassManager passes(context.get());
  buildToCorePipeline(passes);
  return module && succeeded(passes.run(*module)) && hasRemark;
}

Source::Source(const std::string &text, const nb::dict &weights) : context(createContext()) {
  Diagnostics diagnostics(context.get());
  module = parseSourceString<ModuleOp>(text, context.get(), kTextName);
  diagnostics.report(success(static_cast<bool>(module)));
  module.get()->setAttr(kFormatVersionAttr,
                        Builder(context.get()).getI64IntegerAttr(kFormatVersion));
  print();

  for (auto [key, value] : weights) {
    std::string name = nb::str(key).c_str();
    try {
      nb::object onHost = isTorchTensor(value) ? value.attr("cpu")() : nb::borrow(value);
      runtime::Array array = borrowArray(onHost, holders.emplace_back());
      this->weights.push_back({name, array.isPlain() ? array : array.copy()});
    } catch (const runtime::Error &error) {
      raise(errorClass("CompileError"), "the weight '" + name + "' " + error.what());
    }
  }
}

void Source::print() {
  printed.clear();
  llvm::raw_string_ostream stream(printed);
  module->print(stream, OpPrintingFlags().enableDebugInfo().assumeVerified());
}

std::vector<std::vector<std::string>> Source::findSources() const {
  auto function = module.get().lookupSymbol<func::FuncOp>("main");
  std::vector<std::vector<std::string>> names;
  for (Value output : function.front().getTerminator()->getOperands()) {
    names.emplace_back();
    for (BlockArgument source : rf::findSources(output))
      names.back().push_back(getInputName(function, source.getArgNumber()));
  }
  return names;
}

Source Source::copy() const {
  Source result(printed, nb::dict());
  result.weights = weights;
  result.holders = holders;
  return result;
}

Source Source::withPrecision(Precision precision, bool shrinks) const {
  Source result = copy();
  setPrecision(*result.module, precision);
  Diagnostics diagnostics(result.context.get());
  if (shrinks && !weights.empty())
    diagnostics.report(
        raisingAs("CompileError", [&] { return shrinkWeights(*result.module, result.weights); }));
  result.print();
  return result;
}

Source Source::withBackwardPass(const std::vector<int64_t> &answered,
                                const std::vector<std::string> &sources) const {
  Source result = copy();
  auto function = result.module->lookupSymbol<func::FuncOp>("main");
  llvm::StringMap<Value> inputs;
  for (BlockArgument argument : llvm::make_filter_range(function.getArguments(), isTensor))
    inputs[getInputName(function, argument.getArgNumber())] = argument;
  auto values = llvm::map_to_vector(sources, [&](StringRef name) { return inputs.lookup(name); });
  auto isOutput = [&](int64_t index) { return index >= 0 && index < function.getNumResults(); };
  if (llvm::is_contained(values, Value()) || !llvm::all_of(answered, isOutput))
    raise(PyExc_ValueError, "the program lacks one of these inputs or outputs");

  Diagnostics diagnostics(result.context.get());
  appendBackwardPass(function, answered, values);
  diagnostics.report(verify(*result.module));
  result.print();
  return result;
}

void Source::save(const runtime::Path &path) const {
  raisingAs(PyExc_OSError, [&] {
    runtime::OutputFiles files;
    files.write(path, std::array{std::string_view(printed)});
    if (!weights.empty())
      writeSafetensors(files, runtime::Path(path).replace_extension(".safetensors"), weights);
    files.commit();
  });
}

Function Source::compile(Target target, int threads) const {
  Diagnostics diagnostics(context.get());
  OwningOpRef<ModuleOp> lowered = module.get().clone();
  FailureOr<LoadedCode> code;
  {
    nb::gil_scoped_release release;
    code = compileInProcess(*lowered, {{}, {}, target, {}});
  }
  diagnostics.report(code);
  return raisingAs("CompileError", [&] {
    return Function(createNativeEngine(std::move(*code), weights, threads), toText(printed));
  });
}

Function Source::interpret() const {
  runtime::NamedArrays copies = weights;
  for (runtime::NamedArray &weight : copies)
    weight.array = weight.array.copy();
  Diagnostics diagnostics(context.get());
  OwningOpRef<ModuleOp> prepared = module.get().clone();
  diagnostics.report(prepareToInterpret(prepared->lookupSymbol<func::FuncOp>("main")));
  return raisingAs("CompileError", [&] {
    return Function(createInterpreterEngine(context, std::move(prepared), copies), toText(printed));
  });
}

} // namespace rf::python
