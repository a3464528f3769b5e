//===- Arrays.h - NumPy arrays and PyTorch tensors, without copies --------===//
//
// All of this needs the GIL.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "Errors.h"
#include "rf/Runtime/Device.h"

namespace rf::python {

/// Never imports PyTorch.
bool isTorchTensor(nb::handle object);

/// A view of a tensor or of anything that NumPy can turn into an array. `holder` keeps the memory
/// alive. Throws a runtime::Error that reads as the rest of a sentence about the object.
runtime::Array borrowArray(nb::handle object, nb::object &holder);

/// Has a call run on PyTorch's current stream of the GPU that `tensor` is on, and get its results
/// from PyTorch's allocator.
runtime::DeviceOptions followTensor(nb::handle tensor);

/// Throws a runtime::Error like that of borrowArray unless toNumPy takes `dtype`.
void checkFitsNumPy(runtime::DType dtype);

/// These take plain arrays. toTorch may be called once isTorchTensor has been true.
nb::object toNumPy(runtime::Array array);
nb::object toTorch(runtime::Array array);

} // namespace rf::python
