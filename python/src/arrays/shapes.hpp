// shapes.hpp: any sequence of integers as a Shape.
#pragma once

#include <cstdint>

#include <pybind11/pybind11.h>

#include "statekit/python/objects/tensor_object.hpp"

namespace statekit::python::detail {

inline std::int64_t to_dimension(PyObject* object) {
  if (!PyBool_Check(object)) {
    const auto number = py::reinterpret_steal<py::object>(PyNumber_Index(object));
    if (number) {
      int overflow = 0;
      const std::int64_t dim = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
      if (overflow != 0)
        throw ConversionError("expected a dimension of 64 bits, found a wider int");
      return dim;
    }
    if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw py::error_already_set();
    PyErr_Clear();
  }
  throw ConversionError("expected an integer dimension, found " + type_name_of(object));
}

/// From any sequence of integers. Anything else is a `ConversionError`.
inline Shape to_shape(PyObject* object) {
  const bool is_text =
      PyUnicode_Check(object) || PyBytes_Check(object) || PyByteArray_Check(object);
  if (is_text || PySequence_Check(object) == 0 || PySequence_Size(object) < 0) {
    PyErr_Clear();
    throw ConversionError("expected a sequence of integers, found " + type_name_of(object));
  }
  // An item's `__index__` may change a list, so each step reads its size again and holds the item.
  const py::object items = PyTuple_Check(object) ? py::reinterpret_borrow<py::object>(object)
                                                 : checked(PySequence_Fast(object, "a shape"));
  Shape shape;
  for (Py_ssize_t index = 0; index < PySequence_Fast_GET_SIZE(items.ptr()); ++index) {
    const auto item =
        py::reinterpret_borrow<py::object>(PySequence_Fast_GET_ITEM(items.ptr(), index));
    shape.push_back(to_dimension(item.ptr()));
  }
  return shape;
}

}  // namespace statekit::python::detail
