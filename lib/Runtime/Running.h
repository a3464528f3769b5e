//===- Running.h - The context that compiled code acts on -----------------===//
#pragma once

#include "rf/Runtime/Context.h"

namespace rf::runtime {

/// Null on worker threads.
inline constinit thread_local Context *current = nullptr;

} // namespace rf::runtime
