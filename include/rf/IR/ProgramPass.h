//===- ProgramPass.h - The base of passes that work on rf programs --------===//
#pragma once

#include "rf/IR/Signature.h"

namespace rf {

/// Skips functions that are not programs, and refuses programs that break the dialect's rules. The
/// verifier misses those if they have no rf op.
template <typename Base>
struct ProgramPass : Base {
  using Base::Base;

  virtual void runOnProgram(func::FuncOp function) = 0;

protected:
  void runOnOperation() final {
    func::FuncOp function = this->getOperation();
    if (!isProgram(function))
      return;
    if (failed(verifyProgram(function)))
      return this->signalPassFailure();
    runOnProgram(function);
  }
};

} // namespace rf
