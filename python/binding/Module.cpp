//===- Module.cpp - rf_mlir._core, whose interface is in _core.pyi --------===//
#include "Library.h"
#include "Observers.h"
#include "Source.h"
#include "Tools.h"
#include "Walk.h"
#include "rf/IR/DTypes.h"
#include "rf/Runtime/Emulator.h"
#include "rf/Runtime/Threads.h"
#include "rf/Version.h"

#include "llvm/ADT/StringSwitch.h"

#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

namespace rf::python {
namespace {

template <typename T>
T orRaise(llvm::Expected<T> result) {
  if (!result)
    raise(errorClass("CompileError"), llvm::toString(result.takeError()));
  return *result;
}

Type toType(const std::string &dtype) {
  // Never destroyed, since the order of destructors at exit is unknown.
  static auto *context = new MLIRContext(MLIRContext::Threading::DISABLED);
  Type type = parseDType(context, dtype);
  if (!type)
    raise(errorClass("UnsupportedError"), "the dtype " + dtype + " is not supported");
  return type;
}

std::string elementType(const std::string &dtype) {
  std::string text;
  llvm::raw_string_ostream(text) << toType(dtype);
  return text;
}

std::pair<std::string, std::string>
elementwiseDTypes(const std::string &op, const std::string &kind,
                  const std::vector<std::pair<std::string, bool>> &operands) {
  auto family = llvm::StringSwitch<KindFamily>(op)
                    .Case("combine", KindFamily::Combine)
                    .Case("compare", KindFamily::Compare)
                    .Case("activation", KindFamily::Activation)
                    .Default(KindFamily::Other);
  auto typed = llvm::map_to_vector(
      operands, [](const auto &operand) { return Operand{toType(operand.first), operand.second}; });
  ElementwiseTypes types = orRaise(inferElementwiseTypes(orRaise(lookupKind(family, kind)), typed));
  return {dtypeName(types.operands).str(), dtypeName(types.result).str()};
}

ReduceMode toMode(const std::string &name) {
  std::optional<ReduceMode> mode = symbolizeReduceMode(name);
  if (!mode)
    raise(errorClass("CompileError"), "unknown mode '" + name + "'");
  return *mode;
}

std::string reduceDType(const std::string &mode, const std::string &source) {
  return dtypeName(orRaise(inferReduceType(toMode(mode), toType(source)))).str();
}

std::string scatterDType(const std::string &mode, const std::string &source,
                         const std::string &indices) {
  return dtypeName(orRaise(inferScatterType(toMode(mode), toType(source), toType(indices)))).str();
}

void bindProfile(nb::module_ &module) {
  using runtime::Profile;
  using Kernel = Profile::Kernel;
  nb::class_<Kernel>(module, "KernelProfile", "The sums over the runs of one kernel.")
      .def_ro("entry", &Kernel::entry)
      .def_ro("ops", &Kernel::ops)
      .def_ro("module", &Kernel::module)
      .def_ro("location", &Kernel::location)
      .def_ro("runs", &Kernel::runs)
      .def_ro("seconds", &Kernel::seconds)
      .def_ro("flops", &Kernel::flops)
      .def_ro("bytes", &Kernel::bytes)
      .def_prop_ro("skipped", &Kernel::skipped);
  nb::class_<Profile>(module, "Profile", "Where the time of compiled functions went.")
      .def(nb::init<>())
      .def("__str__", &Profile::toTable)
      .def_prop_ro("kernels", &Profile::getKernels, nb::rv_policy::move, "The slowest first.")
      .def("write_trace", [](const Profile &profile, const runtime::Path &path) {
        raisingAs(PyExc_OSError, [&] {
          runtime::OutputFiles files;
          profile.writeTrace(files, path);
          files.commit();
        });
      });
  module.def("start_profile", startProfile);
  module.def("stop_profile", stopProfile);
}

} // namespace
} // namespace rf::python

NB_MODULE(_core, module) {
  using namespace rf::python;

  // A loss that lives until the process ends holds its program, from where Python cannot collect
  // it.
  nb::set_leak_warnings(false);
  module.attr("VERSION") = RF_VERSION;
  module.attr("TEXT_NAME") = kTextName;
  module.attr("MAX_THREADS") = rf::runtime::kMaxThreads;
  module.def("run_tool", runTool);
  module.def("element_type", elementType);
  module.def("elementwise_dtypes", elementwiseDTypes);
  module.def("reduce_dtype", reduceDType);
  module.def("scatter_dtype", scatterDType);

  nb::enum_<rf::Target>(module, "Target")
      .value("CPU", rf::Target::CPU)
      .value("CUDA", rf::Target::CUDA)
      .value("CUDA_EMULATOR", rf::Target::CUDAEmulator);
  nb::enum_<rf::Precision>(module, "Precision")
      .value("F32", rf::Precision::F32)
      .value("TF32", rf::Precision::TF32)
      .value("BF16", rf::Precision::BF16)
      .value("INT8", rf::Precision::Int8);
  // With these, a test stands in for PyTorch's CUDA tensors.
  module.attr("EMULATOR_UPLOAD") = reinterpret_cast<uintptr_t>(rf_emulator_upload);
  module.attr("EMULATOR_DOWNLOAD") = reinterpret_cast<uintptr_t>(rf_emulator_download);

  nb::class_<Function>(module, "Function", "A compiled RF program, from raw dict to raw dict.")
      .def("__call__", &Function::call, nb::arg("inputs").none())
      .def("release_memory", &Function::releaseMemory,
           "Frees the workspaces that no call is using. Later calls allocate new ones.")
      .def_prop_ro("text", &Function::getText, "The program in the rf dialect.")
      .def_prop_ro("workspace_bytes", &Function::workspaceBytes,
                   "The most memory that one caller has kept between calls so far.");

  module.def("load_library", loadLibrary);
  bindProfile(module);

  nb::enum_<Rule>(module, "Rule")
      .value("PLAIN", Rule::Plain)
      .value("FLOAT", Rule::Float)
      .value("TUPLE", Rule::Tuple)
      .value("DICT", Rule::Dict)
      .value("DIM", Rule::Dim)
      .value("TENSOR", Rule::Tensor);
  module.def("visit", visit);
  module.def("label_dims", labelDims);
  module.def("gather", gather);
  module.def("holds", holds);

  nb::class_<PositionalFunction>(module, "PositionalFunction")
      .def(nb::init<const Function &, const nb::list &, const nb::list &>(), nb::keep_alive<1, 2>())
      .def("__call__", &PositionalFunction::call)
      .def("start", &PositionalFunction::start)
      .def_prop_ro("reread", &PositionalFunction::getReread);
  nb::class_<PausedCall>(module, "PausedCall")
      .def("can_resume", &PausedCall::canResume)
      .def("resume", &PausedCall::resume);

  module.def("reads_padding", readsPadding);
  nb::class_<Source>(module, "Source")
      .def(nb::init<const std::string &, const nb::dict &>())
      .def("save", &Source::save)
      .def("compile", &Source::compile, nb::arg("target"), nb::arg("threads"))
      .def("with_precision", &Source::withPrecision, nb::arg("precision"), nb::arg("shrinks"))
      .def("interpret", &Source::interpret)
      .def("find_sources", &Source::findSources)
      .def("with_backward_pass", &Source::withBackwardPass);
}
