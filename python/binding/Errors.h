//===- Errors.h - The exceptions and warnings of rf_mlir.errors -----------===//
#pragma once

#include "rf/Runtime/Device.h"

#include <nanobind/nanobind.h>
#include <string_view>

namespace rf::python {
namespace nb = nanobind;

/// A class of `rf_mlir.errors`, by its name.
inline nb::object errorClass(const char *name) {
  return nb::module_::import_("rf_mlir.errors").attr(name);
}

/// Unlike nb::str, takes bytes that are not UTF-8.
inline nb::str toText(std::string_view bytes) {
  PyObject *text =
      PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace");
  if (!text)
    throw nb::python_error();
  return nb::steal<nb::str>(text);
}

[[noreturn]] inline void raise(nb::handle type, std::string_view message) {
  PyErr_SetObject(type.ptr(), toText(message).ptr());
  throw nb::python_error();
}

/// Runs `action`, and raises a runtime::Error from it as `type`: a class, or a name for errorClass,
/// which is looked up only then.
template <typename Type, typename Action>
auto raisingAs(Type type, Action action) {
  try {
    return action();
  } catch (const runtime::DeviceError &error) {
    raise(errorClass("DeviceError"), error.what());
  } catch (const runtime::Error &error) {
    if constexpr (std::is_same_v<Type, const char *>)
      raise(errorClass(type), error.what());
    else
      raise(type, error.what());
  }
}

} // namespace rf::python
