// instance_access.hpp: how any module reaches the C++ objects in the instances of a bound class.
#pragma once

#include <memory>
#include <typeinfo>

#include <pybind11/pybind11.h>

#include "statekit/core/error.hpp"
#include "statekit/python/cpython/imports.hpp"

// 1 if pybind11's internals are those that this folder was checked against. Any other version, or
// defining STATEKIT_PYBIND11_PUBLIC_API for a whole module, chooses public_api.hpp instead.
#if PYBIND11_VERSION_MAJOR == 3 && PYBIND11_VERSION_MINOR <= 1 && !defined(Py_GIL_DISABLED) && \
    !defined(STATEKIT_PYBIND11_PUBLIC_API)
#define STATEKIT_DETAIL_PYBIND11_INTERNALS 1
#else
#define STATEKIT_DETAIL_PYBIND11_INTERNALS 0
#endif

namespace statekit::python::detail {

/// The module that binds a class implements this, so modules may differ in how they use pybind11.
/// It lives as long as the process. An instance is blank if `__new__` alone made it.
class InstanceAccess {
 public:
  InstanceAccess(py::handle cls, const std::type_info& held)
      : type(reinterpret_cast<PyTypeObject*>(cls.inc_ref().ptr())), cpp_type(&held) {}
  InstanceAccess(const InstanceAccess&) = delete;
  InstanceAccess& operator=(const InstanceAccess&) = delete;
  virtual ~InstanceAccess() = default;

  [[nodiscard]] py::handle cls() const { return reinterpret_cast<PyObject*>(type); }

  /// The C++ object in `object` as this class, or null if it is no instance. Throws if it is blank.
  [[nodiscard]] virtual void* address_in(PyObject* object) const = 0;

  /// The instance's own pointer, or null if it has none for exactly this class.
  [[nodiscard]] virtual std::shared_ptr<void> holder_in(PyObject* instance) const = 0;

  /// Gives a blank instance its object. Throws unless this is its nearest bound class.
  virtual void install(PyObject* instance, std::shared_ptr<void>&& object) const = 0;

  [[nodiscard]] virtual bool is_blank(PyObject* instance) const = 0;

  /// A new instance for an object that has none, and is of exactly this class.
  [[nodiscard]] virtual py::object create(std::shared_ptr<void>&& object) const = 0;

  /// The instance that stands for such an object, which is made if there is none.
  [[nodiscard]] virtual py::object instance_for(std::shared_ptr<void>&& object) const = 0;

  /// Makes an instance from `create` blank if it can, as its object is about to move.
  virtual void revoke(PyObject* /*instance*/) const {}

  /// Whether `overload`, from `define_constructor`, is the first that `function` tries.
  [[nodiscard]] virtual bool is_first_overload(PyObject* function, const void* overload) const = 0;
  /// Sets Python's error from the exception that is being handled, as that module's functions do.
  virtual void raise_current_exception() const = 0;

  PyTypeObject* const type;
  const std::type_info* const cpp_type;
  /// Whether pybind11 would hand a function the raw memory of a blank instance.
  bool casts_blanks = false;
};

/// pybind11 asks such an object for its owner. If it knows none, as a member does not, pybind11
/// ignores the pointer that it was given and takes the object for its own.
template <class T>
bool is_unaware_of_owner([[maybe_unused]] const T* object) {
  if constexpr (requires { object->weak_from_this(); })
    return object != nullptr && object->weak_from_this().expired();
  return false;
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_blank() {
  throw ConversionError("expected an initialised object, found one that was made by __new__ alone");
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_instance(PyObject* object,
                                                                   const InstanceAccess& info) {
  throw ConversionError(
      core::concat("expected ", info.type->tp_name, ", found ", type_name_of(object)));
}

}  // namespace statekit::python::detail
