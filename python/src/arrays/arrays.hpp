// arrays.hpp: any library's array to a Tensor, and back.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include <pybind11/pybind11.h>

#include "arrays/dlpack_import.hpp"
#include "arrays/numpy_arrays.hpp"
#include "arrays/torch_shortcut.hpp"
#include "arrays/torch_tensors.hpp"
#include "statekit/python/cpython/imports.hpp"
#include "statekit/python/objects/tensor_object.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit::python::detail {

/// Whether `object` is a `statekit.Tensor`, an `ndarray`, a `torch.Tensor` or any other DLPack
/// producer. A NumPy scalar is not. This imports nothing.
inline bool is_array(PyObject* object) {
  return _PyType_Lookup(Py_TYPE(object), interned<"__dlpack__">()) != nullptr &&
         !is_numpy_scalar(object);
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
/// still the view that came and that library can, or else by torch if that is in use.
inline Tensor on_host(const Tensor& tensor) {
  if (tensor.device() == Device::CPU) return tensor;
  const py::handle producer = producer_of(tensor);
  if (producer && from_foreign(producer.ptr(), false) == tensor) {
    try {
      return from_foreign(producer.ptr(), true);
    } catch (const ConversionError&) {
      if (!torch_tensor_type() || is_instance(producer.ptr(), torch_tensor_type())) throw;
    }
  }
  if (!torch_tensor_type()) {
    core::refuse_tensor(
        core::concat("expected a tensor on the CPU or a library's whole array, found ",
                     "other memory on GPU ", tensor.device_id()),
        "import torch, or first copy it, and views that overlap it, to the host");
  }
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

/// A device tensor stays where it is for now, so that its ties are seen and memory stays flat,
/// unless it cannot be viewed there.
inline Tensor to_stored_tensor(PyObject* object) {
  try {
    if (std::optional<Tensor> plain = view_of_plain_torch(object)) return std::move(*plain);
    return to_tensor(object);
  } catch (const ConversionError&) {
    return to_tensor(object, true);
  }
}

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
    const py::dtype dtype = py::dtype::from_args(py::reinterpret_borrow<py::object>(handle));
    // Before 2.3, NumPy takes an abstract type such as `floating` for one of its subclasses.
    const auto derives = [&](py::handle base) {
      return PyObject_IsSubclass(object, base.ptr()) == 1;
    };
    const bool is_abstract = PyType_Check(object) && derives(if_imported<"numpy", "generic">()) &&
                             !derives(attribute<"type">(dtype));
    if (!is_abstract) return from_numpy_dtype(dtype);
  }
  core::refuse_tensor("expected a dtype or its name, found " + type_name_of(object));
}

}  // namespace statekit::python::detail
