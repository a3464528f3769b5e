#include "Progress.h"

#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"
#include "llvm/Support/Process.h"

#include <format>

namespace rf {

constexpr std::chrono::seconds kQuietTime(1);

namespace {
struct PassSteps final : mlir::PassInstrumentation {
  explicit PassSteps(Progress &progress) : progress(progress) {}

  void runBeforePass(mlir::Pass *pass, mlir::Operation *) override {
    if (!pass->getArgument().empty())
      progress.setStep(pass->getArgument().str());
  }

  Progress &progress;
};
} // namespace

Progress::Progress(mlir::MLIRContext *context)
    : quietUntil(std::chrono::steady_clock::now() + kQuietTime),
      handler(context, [this](mlir::Diagnostic &) {
        std::scoped_lock lock(mutex);
        erase();
        quietUntil = std::chrono::steady_clock::now() + kQuietTime;
        return mlir::failure(); // The next handler prints it.
      }) {
  if (llvm::sys::Process::StandardErrIsDisplayed() && llvm::sys::Process::GetEnv("TERM") != "dumb")
    painter = std::jthread(std::bind_front(&Progress::redraw, this));
}

void Progress::setPart(std::string text) {
  std::scoped_lock lock(mutex);
  part = std::move(text);
}

void Progress::setStep(std::string text) {
  std::scoped_lock lock(mutex);
  step = std::move(text);
}

void Progress::follow(mlir::PassManager &passes) {
  passes.addInstrumentation(std::make_unique<PassSteps>(*this));
}

void Progress::hide() {
  painter = {};
  erase();
}

void Progress::erase() {
  if (std::exchange(isShown, false))
    std::fputs("\r\033[K", stderr);
}

void Progress::redraw(const std::stop_token &stop) {
  constexpr std::chrono::milliseconds kInterval(100);
  auto start = std::chrono::steady_clock::now();
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  while (!stopped.wait_for(lock, stop, kInterval, [&] { return stop.stop_requested(); }))
    if (auto now = std::chrono::steady_clock::now(); now >= quietUntil) {
      std::string line =
          std::format("Compiling, {:.0f} s: {}{}",
                      std::chrono::duration<double>(now - start).count(), part, step);
      // A line that wraps could not be erased.
      std::fputs(("\r\033[?7l" + line + "\033[K\033[?7h").c_str(), stderr);
      isShown = true;
    }
}

} // namespace rf
