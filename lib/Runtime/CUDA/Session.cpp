//===- Session.cpp - The memory and the launches of one context -----------===//
#include "Module.h"
#include "Multiplier.h"
#include "rf/Runtime/ABI.h"

#include <algorithm>
#include <bit>
#include <limits>

namespace rf::runtime::cuda {
namespace {

/// With more scratch memory in shared memory, few blocks would fit into a multiprocessor.
constexpr int64_t kSharedBytes = 48 << 10;
/// Tasks that need more scratch memory than this together run in several grids.
constexpr int64_t kScratchBytes = 256 << 20;
/// In element operations: what pays for another block in a team.
constexpr int64_t kBlockWork = 16384;
/// Per multiprocessor: enough rows for several tiles of a GEMM.
constexpr int64_t kStagingBytes = 1 << 20;

class Program final : public DeviceProgram {
public:
  Program(const Driver &driver, const void *image, Precision precision)
      : driver(driver), precision(precision), image(image) {}

  std::unique_ptr<DeviceSession> createSession(const Signature &signature,
                                               std::span<const Array> weights) override;

  std::shared_ptr<Module> moduleOn(int ordinal) {
    std::scoped_lock lock(mutex);
    std::shared_ptr<Module> &module = modules[ordinal];
    if (!module)
      module = std::make_shared<Module>(driver, image, ordinal);
    return module;
  }

  const Driver &driver;
  const Precision precision;

private:
  const void *image;
  std::mutex mutex;
  std::map<int, std::shared_ptr<Module>> modules;
};

class Session final : public DeviceSession {
public:
  Session(Program &program, const Signature &signature, std::span<const Array> weights)
      : program(program), driver(program.driver), signature(signature), weights(weights) {}

  void bind(const Arguments &given, const DeviceOptions &chosen, Frame &frame) override {
    if (int ordinal = findDevice(given, chosen); !module || module->ordinal != ordinal) {
      memory = {};
      module = program.moduleOn(ordinal);
    }
    CurrentContext current(driver, module->context);
    follow(chosen.stream);
    call = {};
    call.options = &chosen;

    Arguments arguments = given;
    for (size_t i = 0; i < arguments.size(); ++i)
      if (std::optional<Array> &array = arguments[i]; array && array->isOnDevice) {
        const Key &key = signature.inputKeys[i];
        call.staysOnDevice = true;
        if (key.isSize || !array->isPlain() || array->dtype != signature.inputs[key.index].dtype)
          array = toHost(*array);
      }
    frame.bind(arguments, weights);
  }

  void run(const std::function<void()> &body, std::vector<Array> &outputs) override {
    CurrentContext current(driver, module->context);
    if (std::exchange(call.hasBegun, true))
      follow(stream);
    try {
      body();
    } catch (...) {
      // The caller's memory may go away, and a failed check is the earlier fault.
      wait();
      throw;
    }
    if (std::exchange(call.readsHost, false) || !call.checks.empty())
      wait();
    RF_CUDA(driver, cuEventRecord, memory.lastRun.get(), stream);
    for (auto &[index, result] : std::exchange(call.results, {})) {
      outputs[index] = staysOnDevice(index) ? std::move(result) : toHost(result);
      ++runs[index];
    }
  }

  void *input(size_t index, const Array &array) override {
    if (array.isOnDevice)
      return array.data;
    if (std::span specs(signature.inputs);
        index < specs.size() && specs[index].isWeight && !specs[index].isUpdated)
      return module->weight(index, array);
    call.readsHost = true;
    return copyIn(memory.inputs[index], array.data, array.bytes());
  }

  Array output(size_t index, DType dtype, const Shape &shape) override {
    Array &array = call.results[index];
    if (staysOnDevice(index) && call.options->allocateResult)
      return array = call.options->allocateResult(dtype, shape);
    // The caller may have made the last result an input.
    Slot &slot = memory.results[index][runs[index] % (staysOnDevice(index) ? 2 : 1)];
    array.dtype = dtype;
    array.shape = shape;
    array.data = reserve(slot, array.bytes());
    array.owner = slot.memory;
    array.isOnDevice = true;
    return array;
  }

  void *workspace(size_t slot, size_t bytes) override { return reserve(memory.slots[slot], bytes); }

  void *growWorkspace(size_t index, size_t bytes) override {
    if (Slot &slot = memory.slots[index]; bytes > slot.bytes) {
      Slot larger;
      reserve(larger, std::max(bytes, 2 * slot.bytes));
      if (slot.bytes > 0)
        RF_CUDA(driver, cuMemcpyDtoDAsync, larger.memory.get(), slot.memory.get(), slot.bytes,
                stream);
      slot = larger;
    }
    return workspace(index, bytes);
  }

  void swapWorkspace(size_t slot, size_t other) override {
    std::swap(memory.slots[slot], memory.slots[other]);
  }

  void *upload(const void *key, std::span<const std::byte> host) override {
    auto &[slot, known] = memory.tables[key];
    if (!slot.memory || !std::ranges::equal(known, host)) {
      known.clear();
      // The driver has taken its copy of pageable memory by the time it returns.
      copyIn(slot, host.data(), host.size());
      known.assign(host.begin(), host.end());
    }
    return slot.memory.get();
  }

  void *download(const void *data, size_t bytes) override {
    return (call.downloads[data] = copyOut(data, bytes)).get();
  }

  void check(size_t message, std::array<const void *, 3> places) override {
    if (!memory.checks)
      memory.checks = module->allocatePinned(signature.messages.size() * sizeof(Check));
    Check &target = checkOf(message) = {};
    for (size_t i = 0; i < places.size() && places[i]; ++i)
      RF_CUDA(driver, cuMemcpyDtoHAsync, &target[i], places[i], i == 0 ? 1 : sizeof(int64_t),
              stream);
    call.checks.push_back(message);
  }

  void launch(const Launch &launch) override {
    Handle function = module->function(launch.kernel);
    auto threads = static_cast<int>(std::bit_ceil(static_cast<uint64_t>(
        std::clamp<int64_t>(launch.work / kWorkPerThreadOfBlock, 32, kMaxBlockSize))));
    int64_t teams = std::min<int64_t>(launch.tasks, std::numeric_limits<int32_t>::max());
    int64_t teamSize = 1;
    if (launch.hasTeams && module->canCooperate && launch.work >= 2 * kBlockWork)
      teamSize =
          std::clamp<int64_t>(module->residentBlocks(function, threads, launch.sharedBytes) / teams,
                              1, launch.work / kBlockWork);

    int64_t stride = 0, sharedBytes = launch.sharedBytes;
    void *scratch = nullptr, *counters = nullptr;
    if (teamSize == 1 && sharedBytes + launch.scratchBytes <= kSharedBytes) {
      sharedBytes += launch.scratchBytes;
    } else {
      stride = std::max<int64_t>(launch.scratchBytes, 1);
      teams = std::clamp<int64_t>(kScratchBytes / stride, 1, teams);
      scratch = reserve(memory.scratch, countBytes({teams}, stride));
    }
    if (teamSize > 1)
      counters = reserve(memory.counters, teams * sizeof(uint32_t));

    int64_t first = 0;
    std::vector<void *> parameters{&first, &teamSize, static_cast<void *>(&counters),
                                   static_cast<void *>(&scratch), &stride};
    for (const int64_t &argument : launch.arguments)
      parameters.push_back(const_cast<int64_t *>(&argument));
    for (; first < launch.tasks; first += teams) {
      int64_t blocks = std::min(teams, launch.tasks - first) * teamSize;
      if (teamSize == 1) {
        RF_CUDA(driver, cuLaunchKernel, function, blocks, 1, 1, threads, 1, 1, sharedBytes, stream,
                parameters.data(), nullptr);
        continue;
      }
      RF_CUDA(driver, cuMemsetD8Async, counters, 0, teams * sizeof(uint32_t), stream);
      RF_CUDA(driver, cuLaunchCooperativeKernel, function, blocks, 1, 1, threads, 1, 1, sharedBytes,
              stream, parameters.data());
    }
  }

  void *staging(size_t bytes) override { return reserve(memory.staging, bytes); }
  int64_t stagingLimit() const override { return module->multiprocessors * kStagingBytes; }

  void multiply(const Gemm &gemm) override {
    if (!memory.multiplier)
      memory.multiplier = std::make_unique<Multiplier>(
          driver.getBlas(), module->createBlasHandle(), program.precision,
          [this](size_t bytes) { return reserve(memory.forBlas, bytes); });
    memory.multiplier->multiply(gemm, stream);
  }

  void wait() override {
    RF_CUDA(driver, cuStreamSynchronize, stream);
    for (size_t message : std::exchange(call.checks, {}))
      if (const Check &result = checkOf(message); result[0] == 0)
        signature.fail(message, {result[1], result[2]});
  }

  size_t workspaceBytes() const override {
    size_t total =
        memory.scratch.bytes + memory.counters.bytes + memory.staging.bytes + memory.forBlas.bytes;
    for (const auto &[index, slot] : memory.slots)
      total += slot.bytes;
    return total;
  }

private:
  struct Slot {
    std::shared_ptr<void> memory;
    size_t bytes = 0;
  };
  /// A condition and the two values of its message.
  using Check = std::array<int64_t, 3>;

  /// Updated weights are kept on the host, since the next run may be on another device.
  bool staysOnDevice(size_t output) const {
    return call.staysOnDevice && !signature.outputs[output].isWeight;
  }

  /// Goes on in `next`, after the last run, which may still be using the workspace.
  void follow(Handle next) {
    stream = next;
    int capture = kNotCapturing;
    RF_CUDA(driver, cuStreamIsCapturing, stream, &capture);
    if (capture != kNotCapturing)
      throw DeviceError("a compiled program cannot be captured in a CUDA graph: later calls change "
                        "the lengths and the workspace that the graph would read");
    if (memory.lastRun)
      RF_CUDA(driver, cuStreamWaitEvent, stream, memory.lastRun.get(), 0);
    else
      memory.lastRun = module->createEvent();
  }

  int findDevice(const Arguments &arguments, const DeviceOptions &options) const {
    std::optional<int> found = options.ordinal;
    for (size_t i = 0; i < arguments.size(); ++i) {
      const std::optional<Array> &array = arguments[i];
      if (!array || !array->isOnDevice || array->size() == 0)
        continue;
      const std::string &name = signature.inputKeys[i].name;
      int ordinal = 0;
      int result = driver.cuPointerGetAttribute(&ordinal, kPointerDeviceOrdinal, array->data);
      if (result == kInvalidValue)
        throw Error("input '", name, "' is not in the memory of a GPU");
      driver.check(result, "cuPointerGetAttribute");
      if (found.value_or(ordinal) != ordinal)
        throw Error("input '", name, "' is on GPU ", ordinal, ", but others are on GPU ", *found);
      found = ordinal;
    }
    return found.value_or(0);
  }

  /// Growing waits for the device, so a slot that has grown once gets room to spare.
  void *reserve(Slot &slot, size_t bytes) {
    if (!slot.memory || bytes > slot.bytes) {
      size_t capacity = std::max(bytes, slot.bytes + (slot.bytes / 4));
      slot = {};
      slot = {module->allocate(capacity), capacity};
    }
    return slot.memory.get();
  }

  void *copyIn(Slot &slot, const void *host, size_t bytes) {
    void *target = reserve(slot, bytes);
    if (bytes > 0)
      RF_CUDA(driver, cuMemcpyHtoDAsync, target, host, bytes, stream);
    return target;
  }

  std::shared_ptr<void> copyOut(const void *data, size_t bytes) {
    std::shared_ptr<void> host = allocateBytes(bytes);
    if (bytes > 0)
      RF_CUDA(driver, cuMemcpyDtoHAsync, host.get(), data, bytes, stream);
    wait();
    return host;
  }

  /// Keeps the strides, which on a device are never negative.
  Array toHost(Array array) {
    size_t bytes = array.bytes();
    if (bytes > 0 && !array.strides.empty()) {
      bytes = info(array.dtype).size;
      for (size_t axis = 0; axis < array.shape.size(); ++axis)
        bytes += (array.shape[axis] - 1) * array.strides[axis];
    }
    array.owner = copyOut(array.data, bytes);
    array.data = array.owner.get();
    array.isOnDevice = false;
    return array;
  }

  Check &checkOf(size_t message) const {
    return static_cast<Check *>(memory.checks.get())[message];
  }

  Program &program;
  const Driver &driver;
  const Signature &signature;
  std::span<const Array> weights;
  std::shared_ptr<Module> module;
  Handle stream = nullptr;

  /// How often each output has been handed over.
  std::map<size_t, size_t> runs;

  /// What stays on the device between runs.
  struct {
    std::map<size_t, Slot> inputs, slots;
    std::map<size_t, std::array<Slot, 2>> results;
    std::map<const void *, std::pair<Slot, std::vector<std::byte>>> tables;
    Slot scratch, counters, staging, forBlas;
    std::unique_ptr<Multiplier> multiplier;
    std::shared_ptr<void> checks, lastRun;
  } memory;

  /// The state of one run.
  struct Call {
    const DeviceOptions *options = nullptr;
    bool hasBegun = false, staysOnDevice = false;
    /// Whether a copy from the caller's memory may be under way.
    bool readsHost = false;
    std::map<size_t, Array> results;
    /// The messages of the checks that have been copied but not looked at.
    std::vector<size_t> checks;
    std::map<const void *, std::shared_ptr<void>> downloads;
  } call;
};

std::unique_ptr<DeviceSession> Program::createSession(const Signature &signature,
                                                      std::span<const Array> weights) {
  return std::make_unique<Session>(*this, signature, weights);
}
} // namespace

DeviceProgram *openProgram(const Driver &driver, const void *image, Precision precision) {
  return new Program(driver, image, precision);
}

} // namespace rf::runtime::cuda
