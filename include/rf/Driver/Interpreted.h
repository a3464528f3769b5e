//===- Interpreted.h - The interpreter behind the runtime's interface -----===//
#pragma once

#include "rf/IR/Dialect.h"
#include "rf/Runtime/Frame.h"

namespace rf {

/// Replaces each `rf.gradient`, which is the only op that the interpreter does not run itself.
LogicalResult prepareToInterpret(func::FuncOp function);

/// Does what runtime::Context does for compiled code, and like it throws a runtime::Error.
class InterpretedContext {
public:
  /// `signature` is that of `function`. Both must outlive the context.
  InterpretedContext(func::FuncOp function, const runtime::Signature &signature,
                     std::vector<runtime::Array> weights)
      : function(function), signature(signature), weights(std::move(weights)), frame(signature) {}

  std::vector<runtime::Array> run(const runtime::Arguments &arguments);

private:
  func::FuncOp function;
  const runtime::Signature &signature;
  std::vector<runtime::Array> weights;
  runtime::Frame frame;
};

} // namespace rf
