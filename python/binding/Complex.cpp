#include "Complex.h"

#include "Arrays.h"

namespace rf::python {

nb::object splitComplex(nb::handle object) {
  bool isTensor = isTorchTensor(object);
  nb::module_ library = nb::module_::import_(isTensor ? "torch" : "numpy");
  nb::object array = isTensor ? nb::borrow(object) : library.attr("asarray")(object);
  if (!nb::cast<bool>(library.attr(isTensor ? "is_complex" : "iscomplexobj")(array)))
    throw runtime::Error("must be complex, but has the dtype ",
                         nb::str(nb::getattr(array, "dtype")).c_str());
  if (isTensor)
    return library.attr("view_as_real")(array.attr("resolve_conj")());
  nb::object column = library.attr("expand_dims")(array, -1);
  return column.attr("view")(array.attr("real").attr("dtype"));
}

nb::object joinComplex(nb::handle pairs) {
  if (isTorchTensor(pairs))
    return nb::module_::import_("torch").attr("view_as_complex")(pairs);
  bool isSingle = nb::cast<int>(pairs.attr("itemsize")) == sizeof(float);
  return pairs.attr("view")(isSingle ? "complex64" : "complex128").attr("squeeze")(-1);
}

} // namespace rf::python
