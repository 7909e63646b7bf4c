// raw_function.hpp: plain C API functions, for calls that pybind11's dispatch would dominate.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <pybind11/pybind11.h>

#include "errors.hpp"
#include "statekit/python/cpython/imports.hpp"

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

/// Defines `__repr__` as built-in types do. `pprint` hashes that method, and one of pybind11's has
/// no hash. `Show` takes the class and the instance.
template <py::object (*Show)(py::handle cls, py::handle self)>
void define_repr(py::handle cls, std::string_view hint) {
  const PyCMethod entry = [](PyObject* self, PyTypeObject* owner, PyObject* const* /*arguments*/,
                             auto count, PyObject* keywords) {
    return guarded([&] {
      if (count != 0 || keywords != nullptr) throw py::type_error("expected no argument");
      return Show(reinterpret_cast<PyObject*>(owner), self);
    });
  };
  // Never freed, as a descriptor does not own its definition.
  auto* made = new RawFunction{core::concat("__repr__(self: ", hint, ") -> str\n"), nullptr, {}};
  made->definition = {"__repr__", function_cast<PyCFunction>(entry),
                      METH_METHOD | METH_FASTCALL | METH_KEYWORDS, made->doc.c_str()};
  cls.attr("__repr__") =
      checked(PyDescr_NewMethod(reinterpret_cast<PyTypeObject*>(cls.ptr()), &made->definition));
}

}  // namespace statekit::python::detail
