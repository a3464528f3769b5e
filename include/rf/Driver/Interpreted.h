//===- Interpreted.h - The interpreter behind the runtime's interface -----===//
#pragma once

#include "rf/IR/Dialect.h"
#include "rf/Runtime/Frame.h"

namespace rf {

/// Does what runtime::Context::run does for compiled code, and like it throws a runtime::Error.
/// `signature` is that of `function`.
std::vector<runtime::Array> runInterpreted(func::FuncOp function,
                                           const runtime::Signature &signature,
                                           std::span<const runtime::Array> weights,
                                           const runtime::Arguments &arguments);

} // namespace rf
