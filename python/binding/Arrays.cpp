#include "Arrays.h"

#include <algorithm>
#include <array>
#include <bit>
#include <nanobind/ndarray.h>
#include <nanobind/stl/vector.h>

namespace rf::python {
using nb::dlpack::dtype_code;
using runtime::Array;
using runtime::Error;

namespace {
/// What a DLPack capsule points to.
struct ManagedTensor {
  nb::dlpack::dltensor tensor;
  void *context;
  void (*deleter)(ManagedTensor *);
};
constexpr const char *kCapsuleName = "dltensor";

/// The start of DLPack 1's table of C functions, which newer versions of PyTorch offer.
struct ExchangeAPI {
  uint32_t major, minor;
  const void *older, *allocate, *toManaged, *fromManaged;
  /// Describes a tensor without owning it. Not 0 after a Python error.
  int (*view)(void *tensor, nb::dlpack::dltensor *result);
};

const ExchangeAPI *findExchangeAPI(nb::handle tensorType) {
  constexpr const char *kName = "dlpack_exchange_api";
  nb::object capsule = nb::getattr(tensorType, "__dlpack_c_exchange_api__", nb::none());
  if (!PyCapsule_IsValid(capsule.ptr(), kName))
    return nullptr;
  const auto *api = static_cast<const ExchangeAPI *>(PyCapsule_GetPointer(capsule.ptr(), kName));
  return api->major == 1 && api->view ? api : nullptr;
}

/// The C functions behind `__dlpack__` and `torch.from_dlpack`, whose Python wrappers alone take
/// several microseconds per tensor. The references are never released.
struct Torch {
  nb::handle module, tensorType, toCapsule, fromCapsule, isNegated;
  const ExchangeAPI *exchange = nullptr;
};

/// Null until the process has imported PyTorch.
const Torch *findTorch() {
  static Torch torch;
  if (torch.tensorType.is_valid())
    return &torch;
  nb::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  if (!module.is_valid() || !nb::hasattr(module, "Tensor"))
    return nullptr;
  auto keep = [](nb::object object) { return object.release(); };
  torch = {keep(nb::borrow(module)),
           keep(module.attr("Tensor")),
           keep(module.attr("_C").attr("_to_dlpack")),
           keep(module.attr("_C").attr("_from_dlpack")),
           keep(module.attr("Tensor").attr("is_neg")),
           findExchangeAPI(module.attr("Tensor"))};
  return &torch;
}

constexpr std::array<std::pair<char, dtype_code>, 5> kKindCodes = {{{'b', dtype_code::Bool},
                                                                    {'i', dtype_code::Int},
                                                                    {'u', dtype_code::UInt},
                                                                    {'f', dtype_code::Float},
                                                                    {'B', dtype_code::Bfloat}}};

nb::dlpack::dtype toDLPack(runtime::DType dtype) {
  const runtime::DTypeInfo &info = runtime::info(dtype);
  auto code = std::ranges::find(kKindCodes, info.kind, &std::pair<char, dtype_code>::first)->second;
  return {static_cast<uint8_t>(code), static_cast<uint8_t>(8 * info.size), 1};
}

[[noreturn]] void refuseDType(nb::handle object) {
  throw Error("has the unsupported dtype ", nb::str(nb::getattr(object, "dtype", object)).c_str());
}

/// The first line of what went wrong in Python.
std::string summarize(const nb::python_error &error) {
  std::string message = nb::str(error.value()).c_str();
  return message.substr(0, message.find('\n'));
}

nb::dlpack::dltensor describeTensor(nb::handle object, nb::object &holder) {
  const Torch &torch = *findTorch();
  // DLPack drops the bit with which a view may stand for its negation.
  holder =
      nb::cast<bool>(torch.isNegated(object)) ? object.attr("resolve_neg")() : nb::borrow(object);
  if (torch.exchange) {
    nb::dlpack::dltensor tensor;
    if (torch.exchange->view(holder.ptr(), &tensor) != 0)
      throw nb::python_error();
    return tensor;
  }
  holder = torch.toCapsule(holder);
  auto *managed = static_cast<ManagedTensor *>(PyCapsule_GetPointer(holder.ptr(), kCapsuleName));
  if (!managed)
    throw nb::python_error();
  return managed->tensor;
}

bool isRowMajor(const nb::dlpack::dltensor &tensor) {
  int64_t expected = 1;
  for (int32_t axis = tensor.strides ? tensor.ndim : 0; axis-- > 0; expected *= tensor.shape[axis])
    if (tensor.strides[axis] != expected)
      return false;
  return true;
}

Array borrowTensor(nb::handle object, nb::object &holder) {
  nb::dlpack::dltensor tensor = describeTensor(object, holder);
  bool isOnDevice = tensor.device.device_type == nb::device::cuda::value;
  if (!isOnDevice && tensor.device.device_type != nb::device::cpu::value &&
      tensor.device.device_type != nb::device::cuda_host::value)
    throw Error("is on ", nb::str(nb::getattr(object, "device")).c_str(),
                ", but must be on the CPU or an NVIDIA GPU");
  auto types = runtime::allDTypes();
  auto type =
      std::ranges::find(types, tensor.dtype, [](const auto &info) { return toDLPack(info.dtype); });
  if (type == types.end())
    refuseDType(object);

  Array array;
  array.dtype = type->dtype;
  array.shape.assign(tensor.shape, tensor.shape + tensor.ndim);
  if (!tensor.data && array.size() > 0)
    throw Error("has no data");
  array.data = static_cast<char *>(tensor.data) + tensor.byte_offset;
  if (!isRowMajor(tensor))
    array.strides.assign(tensor.strides, tensor.strides + tensor.ndim);
  for (int64_t &stride : array.strides)
    stride *= static_cast<int64_t>(type->size);
  array.isOnDevice = isOnDevice;
  // The runtime would take such a tensor to the host and back.
  if (isOnDevice && !array.isPlain() && !nb::cast<bool>(object.attr("is_contiguous")()))
    return borrowTensor(object.attr("contiguous")(), holder);
  return array;
}

/// The DTypeInfo::kind of a format of the `struct` module, or 0.
char kindOfFormat(std::string_view format) {
  if (format.size() != 1)
    return 0;
  for (auto [letters, kind] : {std::pair<std::string_view, char>{"efd", 'f'},
                               {"bhilqn", 'i'},
                               {"BHILQN", 'u'},
                               {"?", 'b'}})
    if (letters.contains(format[0]))
      return kind;
  return 0;
}

Array borrowBuffer(nb::handle object, nb::object &holder) {
  holder = nb::steal(PyMemoryView_FromObject(object.ptr()));
  if (!holder.is_valid())
    throw nb::python_error();
  const Py_buffer &buffer = *PyMemoryView_GET_BUFFER(holder.ptr());
  std::string_view format = buffer.format;
  Array array;
  array.swapped = format.starts_with(std::endian::native == std::endian::little ? '>' : '<');
  format.remove_prefix(std::min(format.find_first_not_of("@=<>"), format.size()));
  std::optional<runtime::DType> dtype = runtime::findDType(kindOfFormat(format), buffer.itemsize);
  if (!dtype || buffer.suboffsets)
    refuseDType(object);
  array.dtype = *dtype;
  array.data = buffer.buf;
  array.shape.assign(buffer.shape, buffer.shape + buffer.ndim);
  array.strides.assign(buffer.strides, buffer.strides + buffer.ndim);
  return array;
}
} // namespace

bool isTorchTensor(nb::handle object) {
  // Tensors have no buffer interface, and this test is the cheaper one.
  const Torch *torch = PyObject_CheckBuffer(object.ptr()) ? nullptr : findTorch();
  return torch && nb::isinstance(object, torch->tensorType);
}

Array borrowArray(nb::handle object, nb::object &holder) {
  try {
    if (PyObject_CheckBuffer(object.ptr()))
      return borrowBuffer(object, holder);
    if (isTorchTensor(object))
      return borrowTensor(object, holder);
    return borrowBuffer(nb::module_::import_("numpy").attr("asarray")(object), holder);
  } catch (const nb::python_error &error) {
    if (!error.matches(PyExc_Exception))
      throw;
    throw Error("cannot be read as an array: ", summarize(error));
  }
}

runtime::DeviceOptions followTensor(nb::handle tensor) {
  nb::handle torch = findTorch()->module;
  int ordinal = nb::cast<int>(tensor.attr("get_device")());
  nb::object stream = torch.attr("cuda").attr("current_stream")(ordinal).attr("cuda_stream");
  auto allocate = [torch, ordinal](runtime::DType dtype, const runtime::Shape &shape) {
    nb::gil_scoped_acquire lock;
    nb::object type = torch.attr(std::string(runtime::info(dtype).name).c_str());
    nb::object result = torch.attr("empty")(
        shape, nb::arg("dtype") = type, nb::arg("device") = torch.attr("device")("cuda", ordinal));
    nb::object capsule;
    Array array = borrowTensor(result, capsule);
    array.owner.reset(result.release().ptr(), [](PyObject *object) {
      nb::gil_scoped_acquire lock;
      Py_DECREF(object);
    });
    return array;
  };
  return {PyLong_AsVoidPtr(stream.ptr()), ordinal, allocate};
}

void checkFitsNumPy(runtime::DType dtype) {
  if (dtype == runtime::DType::BFloat16)
    throw Error("is bfloat16, which NumPy lacks; pass PyTorch tensors or cast it in the program");
}

nb::object toNumPy(Array array) {
  std::vector<size_t> shape(array.shape.begin(), array.shape.end());
  using Owner = std::shared_ptr<void>;
  nb::capsule owner(new Owner(std::move(array.owner)),
                    [](void *pointer) noexcept { delete static_cast<Owner *>(pointer); });
  return nb::ndarray<nb::numpy>(array.data, shape.size(), shape.data(), owner, nullptr,
                                toDLPack(array.dtype))
      .cast(nb::rv_policy::reference);
}

nb::object toTorch(Array array) {
  if (array.isOnDevice) // See followTensor.
    return nb::borrow(static_cast<PyObject *>(array.owner.get()));
  struct Exported : ManagedTensor {
    Array array;
  };
  auto *exported = new Exported{{}, std::move(array)};
  Array &kept = exported->array;
  kept.strides.resize(kept.shape.size());
  int64_t stride = 1;
  for (size_t axis = kept.shape.size(); axis-- > 0;
       stride *= std::max<int64_t>(kept.shape[axis], 1))
    kept.strides[axis] = stride;
  exported->tensor = {kept.data,
                      {nb::device::cpu::value, 0},
                      static_cast<int32_t>(kept.shape.size()),
                      toDLPack(kept.dtype),
                      kept.shape.data(),
                      kept.strides.data()};
  exported->deleter = [](ManagedTensor *tensor) { delete static_cast<Exported *>(tensor); };

  // PyTorch renames the capsule when it takes the tensor over.
  nb::object capsule = nb::steal(PyCapsule_New(exported, kCapsuleName, [](PyObject *self) {
    if (PyCapsule_IsValid(self, kCapsuleName))
      delete static_cast<Exported *>(PyCapsule_GetPointer(self, kCapsuleName));
  }));
  if (!capsule.is_valid()) {
    delete exported;
    throw nb::python_error();
  }
  return findTorch()->fromCapsule(capsule);
}

} // namespace rf::python
