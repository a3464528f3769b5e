//===- Walk.h - The inner loops of rf_mlir/jitted/walk.py -----------------===//
//
// A decoder step has hundreds of objects, and each call of it looks at them all.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "Errors.h"

namespace rf::python {

/// The kinds of object that `visit` takes apart itself.
enum class Rule : uint8_t { Plain, Float, Tuple, Dict, Dim, Tensor };

/// Adds the values to the lists of a `Walk`. For each type, its `rules` give the integer of a
/// Rule, or a function of the walk and the value.
void visit(nb::handle walk, nb::handle values);

/// For each dim its id if that is in `fixed`, else what `describe` gives, which is asked once.
nb::tuple labelDims(const nb::list &dims, const nb::dict &fixed, nb::handle describe);

/// The elements of all iterables in turn, and of a dict its values.
nb::list gather(const nb::list &iterables);
/// Whether `gather` would give these very objects.
bool holds(const nb::list &iterables, const nb::list &elements);

} // namespace rf::python
