//===- Interpreted.h - The interpreter behind the runtime's interface -----===//
#pragma once

#include "rf/IR/Dialect.h"
#include "rf/Interpreter/Interpreter.h"
#include "rf/Runtime/Frame.h"

namespace rf {

/// Replaces each `rf.gradient`, which is the only op that the interpreter does not run itself, and
/// gives products the operands of the module's precision.
LogicalResult prepareToInterpret(func::FuncOp function);

/// Does what runtime::Context does for compiled code, and like it throws a runtime::Error.
class InterpretedContext {
public:
  /// `signature` is that of `function`. Both must outlive the context.
  InterpretedContext(func::FuncOp function, const runtime::Signature &signature,
                     std::vector<runtime::Array> weights)
      : function(function), signature(signature), weights(std::move(weights)), frame(signature) {}

  std::vector<runtime::Array> run(const runtime::Arguments &arguments);
  /// Only for a signature with a pause.
  std::vector<runtime::Array> start(const runtime::Arguments &arguments);
  std::vector<runtime::Array> resume(std::span<const runtime::Array> answers);

private:
  using Tensors = FailureOr<std::vector<interpreter::Tensor>>;

  void bind(const runtime::Arguments &arguments);
  /// Calls the interpreter, and takes over its outputs and the dims that it has computed.
  std::vector<runtime::Array> collect(function_ref<Tensors()> interpret);

  func::FuncOp function;
  const runtime::Signature &signature;
  std::vector<runtime::Array> weights;
  runtime::Frame frame;
  interpreter::State state;
};

} // namespace rf
