// instances.hpp: the instances of bound classes, through whichever backend suits this pybind11.
#pragma once

#include <memory>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/python/cpython/instance_flags.hpp"
#include "statekit/python/pybind11/instance_access.hpp"
#include "statekit/reflect/enum.hpp"

#if STATEKIT_DETAIL_PYBIND11_INTERNALS
#include "statekit/python/pybind11/internals.hpp"
#else
#include "statekit/python/pybind11/public_api.hpp"
#endif

namespace statekit::python::detail {

#if STATEKIT_DETAIL_PYBIND11_INTERNALS
namespace backend = internals;
#else
namespace backend = public_api;
#endif

/// The Python enum for the type, or null.
template <class E>
py::handle find_enum() {
  constexpr const auto& members = core::enum_members<E>;
  return backend::find_enum(members.empty() ? core::enum_from_number<E>(0) : members[0].value);
}

inline void* require_object(PyObject* instance, const InstanceAccess& info) {
  void* object = info.address_in(instance);
  if (object == nullptr) [[unlikely]]
    refuse_instance(instance, info);
  return object;
}

/// Whether an instance holds C++ state that `info`, its nearest bound class, knows nothing of: that
/// of a second base, or of a derived plain `py::class_`.
inline bool has_other_cpp_state(PyObject* instance, const InstanceAccess& info) {
  if (Py_TYPE(instance) == info.type) return false;
  for (const py::handle base : py::handle(Py_TYPE(instance)->tp_mro)) {
    auto* type = reinterpret_cast<PyTypeObject*>(base.ptr());
    if (is_cpp_class(type) && PyType_IsSubtype(info.type, type) == 0) return true;
  }
  return false;
}

/// A new instance of the class of `instance`, for an object of its nearest bound one. As in pickle,
/// no `__init__` runs.
inline py::object instance_like(PyObject* instance, const InstanceAccess& info,
                                std::shared_ptr<void> object) {
  if (Py_TYPE(instance) == info.type) return info.create(std::move(object));
  py::object made = attribute<"__new__">(info.cls())(py::type::handle_of(instance));
  info.install(made.ptr(), std::move(object));
  return made;
}

/// The C function behind a method of the class, or null if it is written in Python.
inline PyObject* find_method(PyTypeObject* type, PyObject* name) {
  PyObject* method = _PyType_Lookup(type, name);
  if (method == nullptr || !PyInstanceMethod_Check(method)) return nullptr;
  PyObject* function = PyInstanceMethod_GET_FUNCTION(method);
  const bool is_native = PyCFunction_Check(function) && PyCFunction_GET_SELF(function) != nullptr;
  return is_native ? function : nullptr;
}

}  // namespace statekit::python::detail
