#include "Function.h"

#include "Arrays.h"
#include "Complex.h"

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

/// Runs `action`, and raises the runtime's errors as those of a call.
template <typename Action>
static auto asCall(Action action) {
  try {
    return action();
  } catch (const runtime::DeviceError &error) {
    raise(errorClass("DeviceError"), error.what());
  } catch (const Error &error) {
    raise(errorClass("InputError"), error.what());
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

private:
  const Function &function;
  runtime::Arguments arguments;
  std::vector<nb::object> holders;
  runtime::DeviceOptions options;
};

nb::dict Function::call(nb::handle inputs) const {
  nb::object entries = asDict(inputs);
  return asCall([&] {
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

nb::list PositionalFunction::call(const nb::list &entries) const {
  if (entries.size() != inputs.size())
    raise(PyExc_TypeError,
          runtime::concat("expected ", inputs.size(), " inputs, not ", entries.size()));
  return asCall([&] {
    Function::Call call(function);
    for (size_t i = 0; i < inputs.size(); ++i)
      if (std::optional<size_t> key = inputs[i])
        call.pass(*key, entries[i]);
    std::vector<Array> results = call.run(/*isForTorch=*/true);
    nb::list tensors;
    for (size_t key : outputs)
      tensors.append(toOutput(function.engine->getSignature(), key, std::move(results[key]),
                              /*isForTorch=*/true));
    return tensors;
  });
}

} // namespace rf::python
