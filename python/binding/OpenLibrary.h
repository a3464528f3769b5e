//===- OpenLibrary.h - The functions of a compiled library ----------------===//
#pragma once

#include "rf/Runtime/Files.h"
#include "rf/Runtime/rf_model.h"

namespace rf::python {

#define RF_C_FUNCTIONS(each)                                                                       \
  each(rf_last_error) each(rf_last_error_is_device) each(rf_get_entry) each(rf_load_model)         \
      each(rf_release_model) each(rf_create_entry_context) each(rf_destroy_context)                \
          each(rf_set_input) each(rf_set_device_input) each(rf_clear_inputs) each(rf_set_stream)   \
              each(rf_set_hooks) each(rf_run) each(rf_get_output) each(rf_get_workspace_bytes)

/// The library stays loaded for good. It may be of another release, so only rf_model.h is used.
struct OpenLibrary {
  /// Throws a runtime::Error.
  explicit OpenLibrary(const runtime::Path &path);

  /// Throws the library's last error unless `hasSucceeded`.
  void check(bool hasSucceeded) const;

#define RF_DECLARE(name) decltype(::name) *name = nullptr; // NOLINT(bugprone-macro-parentheses)
  RF_C_FUNCTIONS(RF_DECLARE)
#undef RF_DECLARE
};

} // namespace rf::python
