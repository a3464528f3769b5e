//===- Complex.h - Complex arrays as pairs of floats, and back ------------===//
#pragma once

#include "Errors.h"

namespace rf::python {

/// A view with a last axis for the real and imaginary parts. Throws like borrowArray.
nb::object splitComplex(nb::handle object);

/// The inverse, for a contiguous array or tensor.
nb::object joinComplex(nb::handle pairs);

} // namespace rf::python
