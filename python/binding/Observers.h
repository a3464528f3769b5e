//===- Observers.h - What Python sees of a run while it lasts -------------===//
#pragma once

#include "rf/Runtime/Profile.h"

namespace rf::python {

/// Lets Ctrl-C end a loop, by throwing. It takes the GIL.
void checkSignals();

/// From `start` to `stop`, a profile gets the kernels of all threads.
void startProfile(std::shared_ptr<runtime::Profile> profile);
void stopProfile(const std::shared_ptr<runtime::Profile> &profile);
/// Empty while there is no profile.
runtime::KernelObserver observeKernels();

} // namespace rf::python
