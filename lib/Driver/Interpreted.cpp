#include "rf/Driver/Interpreted.h"

#include "rf/Autodiff/Passes.h"
#include "rf/Driver/Pipelines.h"
#include "rf/IR/Blocks.h"
#include "rf/IR/Precision.h"
#include "rf/IR/Signature.h"
#include "rf/Transforms/Passes.h"

#include "llvm/ADT/ScopeExit.h"

namespace rf {
using runtime::Array;

LogicalResult prepareToInterpret(func::FuncOp function) {
  auto passes = PassManager::on<func::FuncOp>(function.getContext());
  if (narrowsOperands(precisionOf(function)) && !hasKernels(function)) {
    buildToProductsPipeline(passes, /*isForGPU=*/false);
    passes.addPass(createChoosePrecision());
  } else if (!opsOf<GradientOp>(function).empty()) {
    passes.addPass(createDifferentiate());
  }
  return success(passes.empty() || succeeded(passes.run(function)));
}

static interpreter::Tensor toTensor(DimsRef dims, const Array &array) {
  interpreter::Tensor tensor{Dims(dims), {array.shape.begin(), array.shape.end()}, {}};
  tensor.values.resize(array.size());
  runtime::Shape position(dims.size());
  for (interpreter::Scalar &value : tensor.values) {
    value = array.get(position);
    runtime::advance(position, array.shape);
  }
  return tensor;
}

static Array toArray(const interpreter::Tensor &tensor, runtime::DType dtype) {
  Array array = Array::allocate(dtype, {tensor.shape.begin(), tensor.shape.end()});
  for (auto [i, value] : llvm::enumerate(tensor.values))
    array.set(i, value);
  return array;
}

void InterpretedContext::bind(const runtime::Arguments &arguments) {
  frame.requireHost(arguments);
  frame.bind(arguments, weights);

  ProgramSignature numbering(function);
  state = interpreter::State();
  for (auto [input, array] : llvm::zip_equal(numbering.getInputs(), frame.inputs))
    state.tensors[input] = toTensor(dimsOf(input), array);
  for (auto [dim, spec, value] : llvm::zip_equal(numbering.getDims(), signature.dims, frame.dims))
    if (!spec.size && !spec.where) {
      runtime::Shape shape = frame.extentsOf(spec.per);
      state.dims[dim] = {value.extent,
                         {Dims(dim.getPer()),
                          {shape.begin(), shape.end()},
                          {value.lengths.begin(), value.lengths.end()}}};
    }
}

std::vector<Array> InterpretedContext::collect(function_ref<Tensors()> interpret) {
  std::string error;
  ScopedDiagnosticHandler handler(function.getContext(), [&](Diagnostic &diagnostic) {
    error = describeLocation(diagnostic.getLocation()) + diagnostic.str();
  });
  Tensors results;
  try {
    results = interpret();
  } catch (const std::bad_alloc &) {
    error = "out of memory: a tensor is too large for the interpreter";
  }
  if (failed(results))
    throw runtime::Error(error);

  ProgramSignature numbering(function);
  for (auto [dim, spec, value] : llvm::zip_equal(numbering.getDims(), signature.dims, frame.dims))
    if (spec.where && state.dims.contains(dim)) { // The body of a loop may never have run.
      const interpreter::DimLengths &bound = state.dims.at(dim);
      value = {bound.extent, {bound.lengths.values.begin(), bound.lengths.values.end()}};
    }
  std::vector<Array> outputs;
  for (auto [tensor, spec] : llvm::zip_first(*results, signature.outputs))
    outputs.push_back(toArray(tensor, spec.dtype));
  return outputs;
}

std::vector<Array> InterpretedContext::run(const runtime::Arguments &arguments) {
  llvm::scope_exit forget([&] { state = interpreter::State(); });
  bind(arguments);
  return frame.finish(collect([&] { return interpreter::interpret(function, state); }));
}

std::vector<Array> InterpretedContext::start(const runtime::Arguments &arguments) {
  bind(arguments);
  PauseOp pause = *function.getOps<PauseOp>().begin();
  return frame.withSizes(collect([&] { return interpreter::interpretUntil(pause, state); }));
}

std::vector<Array> InterpretedContext::resume(std::span<const Array> answers) {
  frame.checkAnswers(answers);
  PauseOp pause = *function.getOps<PauseOp>().begin();
  for (auto [answer, array] : llvm::zip_equal(pause.getAnswers(), answers)) {
    if (array.isOnDevice)
      throw runtime::Error("an answer is on a GPU, but the program runs in the interpreter");
    state.tensors[answer] = toTensor(dimsOf(answer), array);
  }
  return frame.finish(collect([&] { return interpreter::interpretAfter(pause, state); }));
}

} // namespace rf
