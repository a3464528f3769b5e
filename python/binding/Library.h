//===- Library.h - The entry points of a compiled library as functions ----===//
#pragma once

#include "Function.h"
#include "rf/Runtime/Files.h"

namespace rf::python {

/// From each name to its Function, the first entry point first. With 0 threads, they use
/// runtime::defaultThreadCount().
nb::dict loadLibrary(const runtime::Path &path, const runtime::Path &weights, int threads);

} // namespace rf::python
