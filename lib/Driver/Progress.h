//===- Progress.h - Tells a terminal what a long compilation is doing -----===//
#pragma once

#include "mlir/IR/Diagnostics.h"

#include <condition_variable>
#include <thread>

namespace mlir {
class PassManager;
} // namespace mlir

namespace rf {

/// Keeps one line of the standard error stream current while it lives, and then erases it. It shows
/// nothing in the first second, or if the stream is no terminal.
class Progress {
public:
  explicit Progress(mlir::MLIRContext *context);
  Progress(const Progress &) = delete;
  ~Progress() { hide(); }

  /// As in "entry point 2 of 3, ".
  void setPart(std::string text);
  void setStep(std::string text);
  /// Makes each pass a step.
  void follow(mlir::PassManager &passes);
  /// Erases the line for good, so that other text can follow.
  void hide();

private:
  void redraw(const std::stop_token &stop);
  void erase();

  std::mutex mutex;
  std::string part, step;
  bool isShown = false;
  std::chrono::steady_clock::time_point quietUntil;
  mlir::ScopedDiagnosticHandler handler;
  std::jthread painter;
};

} // namespace rf
