#include "Function.h"

#include "Arrays.h"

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

nb::dict Function::call(nb::handle inputs) const {
  nb::object entries = asDict(inputs);
  runtime::Arguments arguments(inputKeys.size());
  std::vector<nb::object> holders(inputKeys.size());
  bool isForTorch = false;
  runtime::DeviceOptions options;
  try {
    for (size_t i = 0; i < inputKeys.size(); ++i) {
      nb::object entry = nb::borrow(PyDict_GetItem(entries.ptr(), inputKeys[i].ptr()));
      if (!entry.is_valid())
        continue;
      isForTorch = isForTorch || isTorchTensor(entry);
      forEntry("input", inputKeys[i], [&] { arguments[i] = borrowArray(entry, holders[i]); });
      if (arguments[i]->isOnDevice && !options.ordinal)
        options = followTensor(entry);
    }

    // Before the run, as a call that fails must not update a weight.
    const runtime::Signature &signature = engine->getSignature();
    for (size_t i = 0; i < outputKeys.size() && !isForTorch; ++i)
      if (const runtime::Key &key = signature.outputKeys[i]; !key.isSize)
        forEntry("output", outputKeys[i],
                 [&] { checkFitsNumPy(signature.outputs[key.index].dtype); });

    std::vector<Array> results;
    {
      nb::gil_scoped_release release;
      results = engine->run(arguments, isForTorch, std::move(options));
    }

    nb::dict outputs;
    for (size_t i = 0; i < results.size(); ++i)
      forEntry("output", outputKeys[i], [&] {
        outputs[outputKeys[i]] = (isForTorch ? toTorch : toNumPy)(std::move(results[i]));
      });
    return outputs;
  } catch (const runtime::DeviceError &error) {
    raise(errorClass("DeviceError"), error.what());
  } catch (const Error &error) {
    raise(errorClass("InputError"), error.what());
  }
}

} // namespace rf::python
