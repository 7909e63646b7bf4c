// own_class_casters.hpp: checks the package before an object of its classes crosses to or from it.
//
// pybind11 alone would hand a `Scope` to a module that was built from other headers.
#pragma once

#include <concepts>
#include <memory>
#include <typeinfo>

#include <pybind11/pybind11.h>

#include "statekit/python/cpython/imports.hpp"
#include "statekit/statekit.hpp"

namespace statekit::python::detail {

template <class T>
concept OwnClass =
    std::same_as<T, Scope> || std::same_as<T, Variable> || std::same_as<T, Property> ||
    std::same_as<T, ParamValue> || std::same_as<T, TensorProperties>;

}  // namespace statekit::python::detail

namespace pybind11 {

/// Every cast to Python asks this.
template <statekit::python::detail::OwnClass T>
struct polymorphic_type_hook<T> {
  static const void* get(const T* object, const std::type_info*& /*type*/) {
    statekit::python::detail::import_statekit();
    return object;
  }
};

namespace detail {

template <statekit::python::detail::OwnClass T>
class type_caster<T> : public type_caster_base<T> {
 public:
  type_caster() { statekit::python::detail::import_statekit(); }
};

template <statekit::python::detail::OwnClass T>
class type_caster<std::shared_ptr<T>> : public copyable_holder_caster<T, std::shared_ptr<T>> {
 public:
  type_caster() { statekit::python::detail::import_statekit(); }
};

}  // namespace detail
}  // namespace pybind11
