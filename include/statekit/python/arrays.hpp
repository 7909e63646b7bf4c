// arrays.hpp: any library's array to a Tensor, and back.
#pragma once

#include <cstdint>
#include <string>

#include <pybind11/pybind11.h>

#include "statekit/python/dlpack_capsules.hpp"
#include "statekit/python/imports.hpp"
#include "statekit/python/numpy_arrays.hpp"
#include "statekit/python/tensor_object.hpp"
#include "statekit/python/torch_tensors.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit::python::detail {

/// Whether `object` is a `statekit.Tensor`, an `ndarray`, a `torch.Tensor` or any other DLPack
/// producer. A NumPy scalar is not. This imports nothing.
inline bool is_array(PyObject* object) {
  return _PyType_Lookup(Py_TYPE(object), interned<"__dlpack__">()) != nullptr &&
         !is_numpy_scalar(object);
}

inline Tensor from_producer(py::handle producer, bool to_host) {
  const py::object export_capsule = attribute<"__dlpack__">(producer);
  const py::tuple version = py::make_tuple(dlpack::major_version, dlpack::minor_version);
  py::object capsule;
  try {
    capsule = export_capsule(py::arg("max_version") = version);
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    capsule = export_capsule();  // The protocol before version 1 has no such keyword.
  }
  Tensor tensor = from_capsule(capsule, producer);
  if (to_host && tensor.device() != Device::CPU) {
    capsule = export_capsule(py::arg("max_version") = version,
                             py::arg("dl_device") = py::make_tuple(dlpack::cpu, 0));
    tensor = from_capsule(capsule, producer);
    core::require_host(tensor);
  }
  return tensor;
}

/// From torch or any other producer. Its refusal becomes a `ConversionError`.
[[gnu::noinline]] inline Tensor from_foreign(PyObject* object, bool to_host) {
  try {
    return is_instance(object, torch_tensor_type()) ? from_torch(object, to_host)
                                                    : from_producer(object, to_host);
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) throw;
    core::refuse_tensor(core::concat("the ", type_name_of(object), " did not hand over its data: ",
                                     core::printable(py::str(error.value()).cast<std::string>())));
  }
}

/// `tensor` if it is on the host. Otherwise a copy, made by the library that it came from if it is
/// still the view that came, or else by torch if that is in use.
inline Tensor on_host(const Tensor& tensor) {
  if (tensor.device() == Device::CPU) return tensor;
  const py::handle producer = producer_of(tensor);
  if (producer && from_foreign(producer.ptr(), false) == tensor) {
    return from_foreign(producer.ptr(), true);
  }
  if (!torch_tensor_type()) core::require_host(tensor);
  return from_foreign(to_torch(tensor).ptr(), true);
}

/// A view of an array's memory where the layout allows, or else a copy. With `to_host`, a device
/// tensor is copied to the host. What cannot be a tensor is a `ConversionError`.
inline Tensor to_tensor(PyObject* object, bool to_host = false) {
  if (is_tensor_object(object)) return to_host ? on_host(tensor_of(object)) : tensor_of(object);
  if (is_instance(object, ndarray_type())) return from_numpy(object);
  if (!is_array(object)) core::refuse_tensor("expected an array, found " + type_name_of(object));
  return from_foreign(object, to_host);
}

enum class TensorStyle : std::uint8_t { Statekit, NumPy, Torch };

/// An undefined tensor is a `statekit.Tensor` in every style, as the others have nothing like it.
inline py::object from_tensor(const Tensor& tensor, TensorStyle style = TensorStyle::Statekit) {
  if (style == TensorStyle::Statekit || !tensor.defined()) return wrap_tensor(tensor);
  return style == TensorStyle::NumPy ? to_numpy(wrap_tensor(tensor)) : to_torch(tensor);
}

/// From a `statekit.DType`, a name, or a dtype or scalar type of NumPy, ml_dtypes or torch.
inline DType to_dtype(PyObject* object) {
  const py::handle handle = object;
  if (PyUnicode_Check(object)) {
    const py::bytes text = checked(PyUnicode_AsEncodedString(object, "utf-8", "backslashreplace"));
    return parse_dtype(std::string_view(text));
  }
  if (is_instance(object, py::type::handle_of(enum_member(DType::Bool)))) {
    return static_cast<DType>(attribute<"value">(handle).cast<std::uint8_t>());
  }
  if (is_instance(object, if_imported<"torch", "dtype">())) return from_torch_dtype(handle);
  if (PyType_Check(object) || is_instance(object, if_imported<"numpy", "dtype">())) {
    return from_numpy_dtype(py::dtype::from_args(py::reinterpret_borrow<py::object>(handle)));
  }
  core::refuse_tensor("expected a dtype or its name, found " + type_name_of(object));
}

}  // namespace statekit::python::detail
