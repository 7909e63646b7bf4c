// raw_function.hpp: plain C API functions, for calls that pybind11's dispatch would dominate.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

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

/// `function` takes one argument, or is a `FastFunction`. `name` has static storage. The docstring
/// is the signature, in the form that stub generators read from pybind11's functions.
template <class Function>
py::object raw_function(const char* name, std::string_view signature, Function function,
                        const void* context = nullptr) {
  auto owner =
      std::make_unique<RawFunction>(RawFunction{core::concat(name, signature, "\n"), context, {}});
  owner->definition = {name, reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(function)),
                       std::is_same_v<Function, FastFunction> ? METH_FASTCALL : METH_O,
                       owner->doc.c_str()};
  const py::object closure = checked(PyCapsule_New(owner.get(), nullptr, [](PyObject* capsule) {
    delete static_cast<RawFunction*>(PyCapsule_GetPointer(capsule, nullptr));
  }));
  return checked(PyCFunction_New(&owner.release()->definition, closure.ptr()));
}

}  // namespace statekit::python::detail
