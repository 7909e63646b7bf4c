// raw_function.hpp: plain C API functions, for calls that pybind11's dispatch would dominate.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <pybind11/pybind11.h>

#include "statekit/python/imports.hpp"

namespace statekit::python::detail {

using FastFunction = PyObject* (*)(PyObject * closure, PyObject* const* arguments,
                                   Py_ssize_t count);

struct RawFunction {
  std::string doc;
  const void* context;
  PyMethodDef definition;
};

/// What `raw_function` was given, from the function's first parameter.
inline const void* context_of(PyObject* closure) {
  return static_cast<RawFunction*>(PyCapsule_GetPointer(closure, nullptr))->context;
}

/// `name` has static storage. The docstring is the signature, in the form that stub generators read
/// from pybind11's functions; from Python 3.13, `METH_O` would hide it behind an untyped one.
inline py::object raw_function(const char* name, std::string_view signature, FastFunction function,
                               const void* context) {
  auto owner =
      std::make_unique<RawFunction>(RawFunction{core::concat(name, signature, "\n"), context, {}});
  owner->definition = {name, function_cast<PyCFunction>(function), METH_FASTCALL,
                       owner->doc.c_str()};
  const py::object closure = checked(PyCapsule_New(owner.get(), nullptr, [](PyObject* capsule) {
    delete static_cast<RawFunction*>(PyCapsule_GetPointer(capsule, nullptr));
  }));
  return checked(PyCFunction_New(&owner.release()->definition, closure.ptr()));
}

}  // namespace statekit::python::detail
