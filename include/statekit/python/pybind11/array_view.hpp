// array_view.hpp: an `ndarray` over memory, through whichever backend suits this pybind11.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>

#include "statekit/python/pybind11/instance_access.hpp"

namespace statekit::python::detail {

/// An `ndarray` over memory that `owner` keeps alive. The strides are in bytes.
#if STATEKIT_DETAIL_PYBIND11_INTERNALS
inline py::object view_as_array(py::handle dtype, int rank, const Py_intptr_t* shape,
                                const Py_intptr_t* strides, void* first, bool writable,
                                py::object owner) {
  using Api = py::detail::npy_api;
  const Api& api = Api::get();
  py::object array = checked(
      api.PyArray_NewFromDescr_(api.PyArray_Type_, dtype.inc_ref().ptr(), rank, shape, strides,
                                first, writable ? Api::NPY_ARRAY_WRITEABLE_ : 0, nullptr));
  if (api.PyArray_SetBaseObject_(array.ptr(), owner.release().ptr()) != 0)
    throw py::error_already_set();
  return array;
}
#else
inline py::object view_as_array(py::handle dtype, int rank, const Py_intptr_t* shape,
                                const Py_intptr_t* strides, void* first, bool writable,
                                const py::object& owner) {
  py::object array = py::array(py::reinterpret_borrow<py::dtype>(dtype), {shape, shape + rank},
                               {strides, strides + rank}, first, owner);
  if (!writable) array.attr("flags").attr("writeable") = false;
  return array;
}
#endif

}  // namespace statekit::python::detail
