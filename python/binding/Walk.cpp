#include "Walk.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/ScopeExit.h"

namespace rf::python {
namespace {

/// The slots of RETURNN's Tensor. The references are never released.
struct Slots {
  static nb::handle intern(const char *name) { return PyUnicode_InternFromString(name); }

  nb::handle dims = intern("_dims"), dtype = intern("dtype"), raw = intern("_raw_tensor"),
             featureAxis = intern("_feature_dim_axis"), sparseDim = intern("sparse_dim");
};

nb::object idOf(nb::handle value) { return nb::int_(reinterpret_cast<uintptr_t>(value.ptr())); }

template <typename Action>
void forEachElement(nb::handle iterable, Action action) {
  if (!PyDict_CheckExact(iterable.ptr())) {
    for (nb::handle element : iterable)
      action(element);
    return;
  }
  PyObject *value = nullptr;
  for (Py_ssize_t position = 0; PyDict_Next(iterable.ptr(), &position, nullptr, &value);)
    action(value);
}

class Visitor {
public:
  explicit Visitor(nb::handle walk)
      : walk(walk), rules(walk.attr("rules")), positions(walk.attr("positions")),
        key(walk.attr("key")), objects(walk.attr("objects")), holders(walk.attr("holders")),
        tensors(walk.attr("tensors")), dims(walk.attr("dims")) {}

  void visitAll(nb::handle values) {
    if (Py_EnterRecursiveCall(" in the arguments of a jitted function") != 0)
      throw nb::python_error();
    llvm::scope_exit leave(Py_LeaveRecursiveCall);
    forEachElement(values, [&](nb::handle value) { visit(nb::borrow(value)); });
  }

private:
  void visit(const nb::object &value) {
    nb::object action = rules[value.type()];
    if (!PyLong_CheckExact(action.ptr())) {
      if (isNew(value))
        action(walk, value);
      return;
    }
    switch (static_cast<Rule>(nb::cast<int>(action))) {
    case Rule::Plain:
      return add(value.type(), value);
    case Rule::Float: // The text tells 0 from -0, and makes NaN equal itself.
      return add(value.type(), nb::repr(value));
    case Rule::Tuple:
      add(value.type(), nb::len(value));
      return visitAll(value);
    case Rule::Dict:
      return isNew(value) ? visitDict(value) : void();
    case Rule::Dim:
      add(value.type());
      return dims.append(value);
    case Rule::Tensor:
      return isNew(value) ? visitTensor(value) : void();
    }
  }

  /// The key has the position of an object that it meets again.
  bool isNew(nb::handle value) {
    nb::object id = idOf(value);
    if (nb::handle position = PyDict_GetItem(positions.ptr(), id.ptr())) {
      add(position);
      return false;
    }
    positions[id] = objects.size();
    objects.append(value);
    return true;
  }

  void visitDict(nb::handle dict) {
    add(dict.type(), nb::len(dict));
    for (nb::handle name : dict) // A map of dims has other keys in each step of a search.
      PyUnicode_CheckExact(name.ptr()) ? add(name) : visit(nb::borrow(name));
    holders.append(dict);
    visitAll(PyDict_CheckExact(dict.ptr()) ? nb::borrow(dict) : dict.attr("values")());
  }

  void visitTensor(nb::handle tensor) {
    static const Slots slots;
    nb::object axes = nb::getattr(tensor, slots.dims);
    nb::object sparseDim = nb::getattr(tensor, slots.sparseDim);
    add(nb::getattr(tensor, slots.dtype), nb::len(axes), nb::getattr(tensor, slots.featureAxis),
        sparseDim.is_none(), nb::getattr(tensor, slots.raw).is_none());
    tensors.append(tensor);
    dims.extend(axes);
    if (!sparseDim.is_none())
      dims.append(sparseDim);
  }

  template <typename... Tokens>
  void add(const Tokens &...tokens) {
    (key.append(tokens), ...);
  }

  nb::handle walk;
  nb::object rules;
  nb::dict positions;
  nb::list key, objects, holders, tensors, dims;
};

} // namespace

void visit(nb::handle walk, nb::handle values) { Visitor(walk).visitAll(values); }

nb::tuple labelDims(const nb::list &dims, const nb::dict &fixed, nb::handle describe) {
  llvm::SmallDenseMap<PyObject *, nb::object, 128> known;
  nb::list labels;
  for (nb::handle dim : dims) {
    nb::object &label = known[dim.ptr()];
    if (!label.is_valid()) {
      nb::object id = idOf(dim);
      label = fixed.contains(id) ? id : describe(dim);
    }
    labels.append(label);
  }
  return nb::tuple(labels);
}

nb::list gather(const nb::list &iterables) {
  nb::list elements;
  for (nb::handle iterable : iterables)
    forEachElement(iterable, [&](nb::handle element) { elements.append(element); });
  return elements;
}

bool holds(const nb::list &iterables, const nb::list &elements) {
  size_t count = 0;
  bool isSame = true;
  for (nb::handle iterable : iterables)
    forEachElement(iterable, [&](nb::handle element) {
      isSame = isSame && count < elements.size() &&
               PyList_GET_ITEM(elements.ptr(), count) == element.ptr();
      ++count;
    });
  return isSame && count == elements.size();
}

} // namespace rf::python
