//===- KernelWork.h - Counts what a kernel does for the lengths of a call -===//
#pragma once

#include "rf/Runtime/Frame.h"
#include "rf/Runtime/rf_model.h"

namespace rf::runtime {

/// All but the entry and the times. The dims of `frame` are those that the kernel has just seen.
rf_kernel_run describeKernel(const Signature &signature, const Frame &frame, size_t kernel);

} // namespace rf::runtime
