// instances.hpp: the instances of bound classes, through whichever backend suits this pybind11.
#pragma once

#include <memory>
#include <type_traits>
#include <utility>

#include <pybind11/native_enum.h>
#include <pybind11/pybind11.h>

#include "statekit/python/cpython/instance_flags.hpp"
#include "statekit/python/package/bound_class.hpp"
#include "statekit/python/pybind11/instance_access.hpp"
#include "statekit/reflect/enum.hpp"

#if STATEKIT_DETAIL_PYBIND11_INTERNALS
#include "statekit/python/pybind11/internals.hpp"
#include "statekit/python/pybind11/watching_loader.hpp"
#else
#include "statekit/python/pybind11/public_api.hpp"
#endif

namespace statekit::python::detail {

#if STATEKIT_DETAIL_PYBIND11_INTERNALS
namespace backend = internals;
#else
namespace backend = public_api;
#endif

/// Sets Python's error from the exception that is being handled, by the translators of the module
/// that bound `owner`, or else of this one.
[[gnu::cold, gnu::noinline, gnu::visibility("hidden")]] inline void raise_in_python(
    const InstanceAccess* owner = nullptr) {
  try {
    throw;
  } catch (py::error_already_set& error) {
    error.restore();
#ifdef __GLIBCXX__
  } catch (abi::__forced_unwind&) {  // How Python ends a daemon thread.
    throw;
#endif
  } catch (...) {
    owner != nullptr ? owner->raise_current_exception() : backend::raise_current_exception();
  }
}

/// The names that the package gives to the enums that it brings; null for any other.
template <class E>
inline constexpr const char* own_enum_name =
    std::is_same_v<E, DType>               ? "DType"
    : std::is_same_v<E, Device>            ? "Device"
    : std::is_same_v<E, ResolveType>       ? "ResolveType"
    : std::is_same_v<E, ClassInstanceType> ? "ClassInstanceType"
                                           : nullptr;

/// Makes this module's pybind11 know the package's class for `E`, if it is of another version.
template <class E>
[[gnu::visibility("hidden")]] void adopt_own_enum() {
  static bool is_known = false;
  if (is_known) return;
  const py::object cls = py::getattr(import_statekit(), own_enum_name<E>, py::none());
  if (cls.is_none()) return;  // The package is just defining it.
  is_known = true;
  if (backend::find_enum(E{})) return;
  // pybind11 takes any callable for the enum's base, and this one gives the class that exists.
  const py::object scope = checked(PyModule_NewObject(attribute<"__module__">(cls).ptr()));
  py::native_enum<E>(scope, own_enum_name<E>, "statekit._native._own_enum").finalize();
}

/// The Python enum for the type, or null.
template <class E>
py::handle find_enum() {
  if constexpr (own_enum_name<E> != nullptr) adopt_own_enum<E>();
  constexpr const auto& members = core::enum_members<E>;
  return backend::find_enum(members.empty() ? core::enum_from_number<E>(0) : members[0].value);
}

/// Null unless `bind` has made a class for the type that this module can use.
template <class T>
[[gnu::visibility("hidden")]] const BoundClass* find_bound() {
  static const BoundClass* found = nullptr;
  if (found == nullptr) [[unlikely]]
    found = package().find_bound_type(typeid(T), backend::default_metaclass());
  return found;
}

/// The class that stands for the type in this module, whoever made it; or null.
template <class T>
py::handle find_class() {
  const BoundClass* bound = find_bound<T>();
  return bound != nullptr ? bound->info->cls() : backend::find_class<T>();
}

inline void* require_object(PyObject* instance, const InstanceAccess& info) {
  void* object = info.address_in(instance);
  if (object == nullptr) [[unlikely]]
    refuse_instance(instance, info);
  return object;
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
