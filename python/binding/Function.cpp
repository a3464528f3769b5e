#include "Function.h"

#include "Arrays.h"
#include "Complex.h"

#include <algorithm>

namespace rf::python {
using runtime::Array;
using runtime::Error;

static std::vector<nb::str> namesOf(const std::vector<runtime::Key> &keys) {
  std::vector<nb::str> names;
  names.reserve(keys.size());
  for (const runtime::Key &key : keys)
    names.push_back(toText(key.name));
  return names;
}

Function::Function(std::unique_ptr<Engine> engine, nb::str text)
    : engine(std::move(engine)), text(std::move(text)),
      inputKeys(namesOf(this->engine->getSignature().inputKeys)),
      outputKeys(namesOf(this->engine->getSignature().outputKeys)) {}

static nb::object asDict(nb::handle inputs) {
  if (PyDict_Check(inputs.ptr()))
    return nb::borrow(inputs);
  if (!nb::hasattr(inputs, "keys"))
    raise(PyExc_TypeError, runtime::concat("the argument must be a dict of arrays, not ",
                                           nb::inst_name(inputs).c_str()));
  return nb::dict().type()(inputs);
}

/// Runs `action`, whose errors say something about the entry `key` of a raw dict.
template <typename Action>
static void forEntry(const char *role, const nb::str &key, Action action) {
  try {
    action();
  } catch (const Error &error) {
    throw Error(role, " '", key.c_str(), "' ", error.what());
  }
}

static bool isComplex(const runtime::Key &key, const std::vector<runtime::TensorSpec> &tensors) {
  return !key.isSize && tensors[key.index].isComplex;
}

static nb::object toOutput(const runtime::Signature &signature, size_t key, Array array,
                           bool isForTorch) {
  nb::object output = (isForTorch ? toTorch : toNumPy)(std::move(array));
  return isComplex(signature.outputKeys[key], signature.outputs) ? joinComplex(output) : output;
}

/// The arguments of one call.
class Function::Call {
public:
  explicit Call(const Function &function)
      : function(function), arguments(function.inputKeys.size()),
        holders(function.inputKeys.size()) {}

  void pass(size_t key, nb::handle entry) {
    const runtime::Signature &signature = function.engine->getSignature();
    bool isSplit = isComplex(signature.inputKeys[key], signature.inputs);
    forEntry("input", function.inputKeys[key], [&] {
      arguments[key] = borrowArray(isSplit ? splitComplex(entry) : nb::borrow(entry), holders[key]);
    });
    if (arguments[key]->isOnDevice && !options.ordinal)
      options = followTensor(entry);
  }

  std::vector<Array> run(bool isForTorch) {
    nb::gil_scoped_release release;
    return function.engine->run(arguments, isForTorch, std::move(options));
  }

  std::unique_ptr<PausedRun> start() {
    const runtime::Signature &signature = function.engine->getSignature();
    if (!signature.pause || !signature.updates.empty())
      throw Error("only a program that has a pause and updates no weights can be started");
    nb::gil_scoped_release release;
    return function.engine->start(arguments, std::move(options));
  }

  /// Whether the tensors still have their memory, which `tensor.data = ...` or `resize_` may free.
  bool isInPlace() const {
    for (size_t i = 0; i < holders.size(); ++i)
      if (const std::optional<Array> &before = arguments[i]; before && isTorchTensor(holders[i])) {
        nb::object holder;
        Array now = borrowArray(holders[i], holder);
        if (now.data != before->data || now.shape != before->shape || now.dtype != before->dtype)
          return false;
      }
    return true;
  }

private:
  const Function &function;
  runtime::Arguments arguments;
  std::vector<nb::object> holders;
  runtime::DeviceOptions options;
};

nb::dict Function::call(nb::handle inputs) const {
  nb::object entries = asDict(inputs);
  return raisingAs("InputError", [&] {
    Call call(*this);
    bool isForTorch = false;
    for (size_t i = 0; i < inputKeys.size(); ++i)
      if (nb::object entry = nb::borrow(PyDict_GetItem(entries.ptr(), inputKeys[i].ptr()))) {
        isForTorch = isForTorch || isTorchTensor(entry);
        call.pass(i, entry);
      }

    // Before the run, as a call that fails must not update a weight.
    const runtime::Signature &signature = engine->getSignature();
    for (size_t i = 0; i < outputKeys.size() && !isForTorch; ++i)
      if (const runtime::Key &key = signature.outputKeys[i]; !key.isSize)
        forEntry("output", outputKeys[i],
                 [&] { checkFitsNumPy(signature.outputs[key.index].dtype); });

    std::vector<Array> results = call.run(isForTorch);
    nb::dict outputs;
    for (size_t i = 0; i < results.size(); ++i)
      forEntry("output", outputKeys[i], [&] {
        outputs[outputKeys[i]] = toOutput(signature, i, std::move(results[i]), isForTorch);
      });
    return outputs;
  });
}

PositionalFunction::PositionalFunction(const Function &function, const nb::list &inputs,
                                       const nb::list &outputs)
    : function(function) {
  auto positionsOf = [](const std::vector<nb::str> &keys) {
    nb::dict positions;
    for (size_t i = 0; i < keys.size(); ++i)
      positions[keys[i]] = i;
    return positions;
  };
  nb::module_::import_("torch");
  nb::dict inputKeys = positionsOf(function.inputKeys);
  nb::dict outputKeys = positionsOf(function.outputKeys);
  for (nb::handle name : inputs)
    this->inputs.push_back(
        inputKeys.contains(name) ? std::optional(nb::cast<size_t>(inputKeys[name])) : std::nullopt);
  for (nb::handle name : outputs)
    this->outputs.push_back(nb::cast<size_t>(outputKeys[name]));
}

void PositionalFunction::pass(Function::Call &call, const nb::list &entries) const {
  if (entries.size() != inputs.size())
    raise(PyExc_TypeError,
          runtime::concat("expected ", inputs.size(), " inputs, not ", entries.size()));
  for (size_t i = 0; i < inputs.size(); ++i)
    if (std::optional<size_t> key = inputs[i])
      call.pass(*key, entries[i]);
}

nb::list PositionalFunction::call(const nb::list &entries) const {
  return raisingAs("InputError", [&] {
    Function::Call call(function);
    pass(call, entries);
    std::vector<Array> results = call.run(/*isForTorch=*/true);
    nb::list tensors;
    for (size_t key : outputs)
      tensors.append(toOutput(function.engine->getSignature(), key, std::move(results[key]),
                              /*isForTorch=*/true));
    return tensors;
  });
}

std::pair<nb::list, std::unique_ptr<PausedCall>>
PositionalFunction::start(const nb::list &entries) const {
  return raisingAs("InputError", [&] {
    auto paused = std::make_unique<PausedCall>();
    paused->owner = nb::find(this);
    paused->call = std::make_unique<Function::Call>(function);
    pass(*paused->call, entries);
    paused->run = paused->call->start();
    nb::list tensors;
    for (size_t key : outputs)
      if (const std::vector<Array> &first = paused->run->first; key < first.size()) {
        nb::object tensor =
            toOutput(function.engine->getSignature(), key, first[key], /*isForTorch=*/true);
        // The run holds that very tensor, whose node in PyTorch's graph would hold the run.
        tensors.append(first[key].isOnDevice ? tensor.attr("detach")() : tensor);
      }
    return std::pair(std::move(tensors), std::move(paused));
  });
}

std::vector<size_t> PositionalFunction::getReread() const {
  const runtime::Signature &signature = function.engine->getSignature();
  std::vector<size_t> positions;
  for (size_t i = 0; i < outputs.size() && signature.pause; ++i)
    if (const runtime::Key &key = signature.outputKeys[outputs[i]];
        !key.isSize && std::ranges::count(signature.pause->reread, key.index) > 0)
      positions.push_back(i);
  return positions;
}

PausedCall::PausedCall() = default;
PausedCall::~PausedCall() = default;

bool PausedCall::canResume() const {
  try {
    return run && call->isInPlace();
  } catch (const Error &) { // An input has no memory at all.
    return false;
  }
}

nb::list PausedCall::resume(const nb::list &answers) {
  if (!run)
    raise(PyExc_RuntimeError, "the call has been resumed before");
  std::unique_ptr<Function::Call> inputs = std::move(call);
  std::unique_ptr<PausedRun> ending = std::move(run);
  const auto &positional = nb::cast<const PositionalFunction &>(owner);
  const runtime::Signature &signature = positional.function.engine->getSignature();
  std::span answered(signature.pause.value().answered);
  return raisingAs("InputError", [&] {
    std::vector<nb::object> holders(answers.size());
    std::vector<Array> arrays;
    for (size_t i = 0; i < holders.size(); ++i) {
      bool isSplit = i < answered.size() && signature.outputs[answered[i]].isComplex;
      forEntry("answer", nb::str(nb::int_(i)), [&] {
        arrays.push_back(
            borrowArray(isSplit ? splitComplex(answers[i]) : nb::borrow(answers[i]), holders[i]));
      });
    }
    std::vector<Array> results;
    {
      nb::gil_scoped_release release;
      results = ending->resume(arrays);
    }
    nb::list tensors;
    for (size_t key : positional.outputs)
      if (key >= ending->first.size())
        tensors.append(toOutput(signature, key, std::move(results[key]), /*isForTorch=*/true));
    return tensors;
  });
}

} // namespace rf::python
