#include "rf/Runtime/Context.h"

#include "Fiber.h"
#include "Running.h"
#include "rf/Runtime/ResultPool.h"
#include "rf/Runtime/Threads.h"

#include <algorithm>
#include <atomic>
#include <cstring>

namespace rf::runtime {

int checkThreadCount(int threads) {
  if (threads < 0 || threads > kMaxThreads)
    throw Error("the number of threads must be between 1 and ", kMaxThreads, ", not ", threads);
  return threads == 0 ? defaultThreadCount() : threads;
}

Context::Context(const Program &program, int threads)
    : program(program), threads(checkThreadCount(threads)), frame(program.signature),
      starts(program.signature.dims.size()),
      results(std::make_shared<ResultPool>(2 * program.signature.outputs.size())) {
  if (program.device)
    device = program.device->createSession(program.signature, program.weights);
}

Context::~Context() = default;

void *Context::Slot::reserve(size_t wanted) {
  if (wanted > bytes || !memory) {
    memory.reset();
    bytes = 0;
    memory = allocateBytes(wanted);
    bytes = wanted;
  }
  return memory.get();
}

void *Context::Slot::grow(size_t wanted) {
  if (wanted > bytes) {
    Slot larger;
    void *target = larger.reserve(std::max(wanted, 2 * bytes));
    if (bytes > 0)
      std::memcpy(target, memory.get(), bytes);
    *this = larger;
  }
  return reserve(wanted);
}

size_t Context::workspaceBytes() const {
  size_t total = device ? device->workspaceBytes() : scratch.bytes + staging.bytes;
  for (const Slot &slot : slots)
    total += slot.bytes;
  return total;
}

// Compiled code owns no memory and has no destructors, so jumping over it loses nothing.
void Context::enter() {
  if (setjmp(onError) == 0) // NOLINT(modernize-avoid-setjmp-longjmp)
    program.entry();
}

void Context::callProgram() {
  Context *outer = std::exchange(current, this); // `poll` may run another program.
  if (fiber)
    fiber->resume();
  else
    enter();
  current = outer;
  std::atomic_thread_fence(std::memory_order_seq_cst); // See Job::work.
  if (error)
    std::rethrow_exception(std::exchange(error, nullptr));
}

void Context::proceed() {
  if (device)
    device->run([&] { callProgram(); }, outputs);
  else
    callProgram();
}

void Context::bind(const Arguments &arguments) {
  abandon();
  outputs.resize(program.signature.outputs.size());
  if (device)
    return device->bind(arguments, deviceOptions, frame);
  frame.requireHost(arguments);
  frame.bind(arguments, program.weights);
}

void Context::abandon() {
  isPaused = false;
  outputs.clear();
  // Converted inputs must not outlive the call.
  frame.inputs.resize(program.signature.inputs.size());
  for (Array &input : frame.inputs)
    input.owner.reset();
}

/// Abandons the run of a context at the end of a scope, unless it is released.
using RunGuard = std::unique_ptr<Context, decltype([](Context *context) { context->abandon(); })>;

static Array onesLike(const Array &model) {
  Array ones = Array::allocate(model.dtype, {});
  ones.set(0, 1);
  ones.shape = model.shape;
  ones.strides.assign(ones.shape.size(), 0);
  return ones;
}

std::vector<Array> Context::run(const Arguments &arguments) {
  if (const std::optional<Pause> &pause = program.signature.pause) {
    start(arguments);
    std::vector<Array> answers;
    answers.reserve(pause->answered.size());
    for (size_t output : pause->answered)
      answers.push_back(onesLike(outputs[output]));
    return resume(answers);
  }
  RunGuard guard(this);
  bind(arguments);
  proceed();
  return frame.finish(std::move(outputs));
}

std::vector<Array> Context::start(const Arguments &arguments) {
  const std::optional<Pause> &pause = program.signature.pause;
  if (!pause)
    throw Error("the program has no pause");
  RunGuard guard(this);
  bind(arguments);
  if (!fiber)
    fiber = std::make_unique<Fiber>();
  fiber->reset([this] { enter(); });
  proceed();
  std::vector<Array> first = frame.withSizes(std::span(outputs).first(pause->outputs));
  isPaused = guard.release() != nullptr;
  return first;
}

std::vector<Array> Context::resume(std::span<const Array> answers) {
  if (!isPaused)
    throw Error("no run is paused");
  RunGuard guard(this);
  frame.checkAnswers(answers);
  for (const Array &answer : answers) {
    if (answer.isOnDevice && !(device && answer.isPlain()))
      throw Error(device ? "an answer on a GPU must be contiguous and aligned"
                         : "an answer is on a GPU, but the program is compiled for the CPU");
    if (answer.isPlain())
      frame.inputs.push_back(answer);
    else
      answer.copyTo(frame.inputs.emplace_back(results->allocate(answer.dtype, answer.shape)));
  }
  proceed();
  return frame.finish(std::move(outputs));
}

} // namespace rf::runtime
