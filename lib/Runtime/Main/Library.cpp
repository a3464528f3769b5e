//===- Library.cpp - The C interface of compiled libraries ----------------===//
#include "Compiled.h"
#include "rf/Runtime/CommandLine.h"
#include "rf/Runtime/Context.h"
#include "rf/Runtime/rf_model.h"

#include <utility>

using namespace rf::runtime;

static Program loadProgram(const char *weights, int threads) {
  Program program(rf_signature, rf_entry, rf_device_code);
  program.load(loadWeights(program.signature, weights ? weights : "(no file given)"), threads);
  return program;
}

struct rf_context {
  rf_context(const char *weights, int threads)
      : program(loadProgram(weights, threads)), context(program, threads),
        arguments(program.signature.inputKeys.size()) {}

  Program program;
  Context context;
  Arguments arguments;
  std::vector<Array> results;
};

static thread_local std::string lastError;

template <typename Action>
static int statusOf(Action action) {
  try {
    action();
    return 0;
  } catch (const std::exception &exception) {
    lastError = exception.what();
    return -1;
  }
}

static void requireNonNull(const auto *...pointers) {
  if ((!pointers || ...))
    throw Error("an argument is NULL");
}

rf_context *rf_create_context(const char *weights, int threads) {
  rf_context *context = nullptr;
  statusOf([&] { context = new rf_context(weights, threads); });
  return context;
}

void rf_destroy_context(rf_context *context) { delete context; }

static int setInput(rf_context *context, const char *key, const rf_array *array, bool isOnDevice) {
  return statusOf([&] {
    requireNonNull(context, key, array);
    std::optional<size_t> index = context->program.signature.findInputKey(key);
    if (!index)
      throw Error("the program has no input '", key, "'");
    std::optional<DType> dtype = findDType(array->dtype ? array->dtype : "");
    if (!dtype || array->rank < 0 || (array->rank > 0 && !array->shape))
      throw Error("input '", key, "' has no known dtype or no shape");
    Array view;
    view.dtype = *dtype;
    view.isOnDevice = isOnDevice;
    view.shape.assign(array->shape, array->shape + array->rank);
    view.data = const_cast<void *>(array->data);
    if (view.bytes() > 0 && !view.data)
      throw Error("input '", key, "' has no data");
    context->arguments[*index] = std::move(view);
  });
}

int rf_set_input(rf_context *context, const char *key, const rf_array *array) {
  return setInput(context, key, array, /*isOnDevice=*/false);
}

int rf_set_device_input(rf_context *context, const char *key, const rf_array *array) {
  return setInput(context, key, array, /*isOnDevice=*/true);
}

int rf_set_stream(rf_context *context, void *stream) {
  return statusOf([&] {
    requireNonNull(context);
    context->context.deviceOptions.stream = stream;
  });
}

int rf_run(rf_context *context) {
  return statusOf([&] {
    requireNonNull(context);
    // The last results live until the run ends, since the caller may have set one as an input.
    std::vector<Array> previous = std::exchange(context->results, {});
    context->results = context->context.run(context->arguments);
  });
}

int rf_get_output(const rf_context *context, const char *key, rf_array *array) {
  return statusOf([&] {
    requireNonNull(context, key, array);
    if (context->results.empty())
      throw Error("there are no results, as the last run failed or none was made");
    for (size_t i = 0; i < context->results.size(); ++i)
      if (const Array &result = context->results[i];
          context->program.signature.outputKeys[i].name == key) {
        // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the names are literals.
        *array = {info(result.dtype).name.data(), static_cast<int>(result.shape.size()),
                  result.shape.data(), result.data};
        return;
      }
    throw Error("the program has no output '", key, "'");
  });
}

const char *rf_last_error() { return lastError.c_str(); }
