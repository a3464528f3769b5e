//===- Link.h - From an object file to an executable or a library ---------===//
#pragma once

#include "rf/Runtime/Files.h"

namespace rf {

/// These call `cc`, and throw a runtime::Error.
void linkExecutable(std::string_view object, const runtime::Path &output);
/// The library exports the functions of rf_model.h, and each again with `prefix` in place of `rf`.
void linkLibrary(std::string_view object, std::string_view prefix, const runtime::Path &output);

} // namespace rf
