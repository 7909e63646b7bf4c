// tensor_object.hpp: the Python objects that stand for a Tensor, a Shape, a DType and a Device.
#pragma once

#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/python/cpython/imports.hpp"
#include "statekit/tensor/tensor.hpp"

namespace statekit::python::detail {

/// An instance of `statekit.Tensor`, a plain C API type that has no subclasses. Its tensor is
/// constructed with it and never reassigned, so exported buffers may point into it.
struct TensorObject {
  PyObject base;
  PyObject* weak_references;
  Tensor tensor;
};

inline PyTypeObject* tensor_type() {
  return reinterpret_cast<PyTypeObject*>(
      cached([] { return import_statekit().attr("Tensor"); }).ptr());
}

inline bool is_tensor_object(PyObject* object) { return Py_TYPE(object) == tensor_type(); }

/// `object` must be a `statekit.Tensor`.
inline const Tensor& tensor_of(PyObject* object) noexcept {
  return reinterpret_cast<TensorObject*>(object)->tensor;
}

/// A new `statekit.Tensor`.
inline py::object wrap_tensor(Tensor tensor) {
  TensorObject* object = PyObject_New(TensorObject, tensor_type());
  if (object == nullptr) throw py::error_already_set();
  object->weak_references = nullptr;
  new (&object->tensor) Tensor(std::move(tensor));
  return py::reinterpret_steal<py::object>(&object->base);
}

inline py::object to_tuple(const Shape& shape) {
  py::object tuple = checked(PyTuple_New(static_cast<Py_ssize_t>(shape.rank())));
  Py_ssize_t index = 0;
  for (const std::int64_t dim : shape) {
    PyTuple_SET_ITEM(tuple.ptr(), index++, checked(PyLong_FromLongLong(dim)).release().ptr());
  }
  return tuple;
}

/// `statekit.Shape`, a subclass of `tuple`.
inline PyTypeObject* shape_type() {
  return reinterpret_cast<PyTypeObject*>(
      cached([] { return import_statekit().attr("Shape"); }).ptr());
}

inline py::object from_shape(const Shape& shape) {
  const py::object arguments = checked(PyTuple_Pack(1, to_tuple(shape).ptr()));
  return checked(PyTuple_Type.tp_new(shape_type(), arguments.ptr(), nullptr));
}

/// The member of `statekit.DType` or `statekit.Device`, whose members are in the order of C++.
template <class Enum>
py::object enum_member(Enum value) {
  const py::handle members = cached([] {
    return py::tuple(import_statekit().attr(std::is_same_v<Enum, DType> ? "DType" : "Device"));
  });
  return checked(Py_XNewRef(PyTuple_GetItem(members.ptr(), static_cast<Py_ssize_t>(value))));
}

enum class TensorStyle : std::uint8_t { Statekit, NumPy, Torch };

}  // namespace statekit::python::detail
