// own_class_casters.hpp: passes the package's classes and enums to and from any extension.
//
// pybind11 alone would hand a `Scope` to a module that was built from other headers, and refuse it
// to one that was built with another version of pybind11. These casters add no member to its own.
#pragma once

#include <concepts>
#include <memory>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/python/cpython/object_owner.hpp"
#include "statekit/python/pybind11/instances.hpp"
#include "statekit/statekit.hpp"

namespace statekit::python::detail {

template <class T>
concept OwnClass =
    std::same_as<T, Scope> || std::same_as<T, Variable> || std::same_as<T, Property> ||
    std::same_as<T, ParamValue> || std::same_as<T, TensorProperties>;

template <class E>
concept OwnEnum = own_enum_name<E> != nullptr;

/// The package's class for `T` if this module's pybind11 does not know it; otherwise null.
template <OwnClass T>
const BoundClass* foreign_class() {
  const BoundClass* bound = find_bound<T>();
  return bound != nullptr && bound->default_metaclass != backend::default_metaclass() ? bound
                                                                                      : nullptr;
}

/// The instance for `object`, which pybind11's `policy` says how to hold.
template <OwnClass T>
py::object foreign_instance(const T* object, py::return_value_policy policy, py::handle parent) {
  using enum py::return_value_policy;
  if (object == nullptr) return py::none();
  const BoundClass& bound = *find_bound<T>();
  if (policy == copy) {
    if constexpr (std::is_copy_constructible_v<T>) return bound.wrap(std::make_shared<T>(*object));
    throw py::cast_error(core::concat("cannot copy a ", core::type_name<T>,
                                      "; return it by reference or by shared_ptr"));
  }
  if (policy == move) return bound.wrap(std::make_shared<T>(std::move(*const_cast<T*>(object))));
  const bool has_parent = policy == reference_internal && parent;
  const py::object owner = has_parent ? py::reinterpret_borrow<py::object>(parent) : py::none();
  if (policy != automatic && policy != take_ownership)
    return bound.wrap({keep_alive(owner), object});
  // An object that has an instance is owned already, and then nothing keeps this pointer.
  const auto adopted = std::make_shared<std::unique_ptr<const T>>();
  py::object instance = bound.wrap({adopted, object});
  if (adopted.use_count() > 1) adopted->reset(object);
  return instance;
}

}  // namespace statekit::python::detail

/// Every cast to Python asks this, whichever caster makes it.
template <statekit::python::detail::OwnClass T>
struct pybind11::polymorphic_type_hook<T> {
  static const void* get(const T* object, const std::type_info*& /*type*/) {
    statekit::python::detail::package();
    return object;
  }
};

namespace pybind11::detail {

template <statekit::python::detail::OwnClass T>
class type_caster<T> : public type_caster_base<T> {
 public:
  type_caster() { statekit::python::detail::package(); }

  bool load(handle source, bool convert) {
    const auto* bound = statekit::python::detail::foreign_class<T>();
    if (bound == nullptr) return type_caster_base<T>::load(source, convert);
    this->value = bound->address_in(source.ptr());
    return this->value != nullptr || (convert && source.is_none());
  }

  static handle cast(const T* object, return_value_policy policy, handle parent) {
    if (statekit::python::detail::foreign_class<T>() == nullptr)
      return type_caster_base<T>::cast(object, policy, parent);
    return statekit::python::detail::foreign_instance(object, policy, parent).release();
  }
  static handle cast(const T& object, return_value_policy policy, handle parent) {
    const bool is_chosen = policy > return_value_policy::automatic_reference;
    return cast(&object, is_chosen ? policy : return_value_policy::copy, parent);
  }
  static handle cast(T&& object, return_value_policy /*policy*/, handle parent) {
    return cast(&object, return_value_policy::move, parent);
  }
};

template <class T>
  requires statekit::python::detail::OwnClass<std::remove_const_t<T>>
class type_caster<std::shared_ptr<T>> : public copyable_holder_caster<T, std::shared_ptr<T>> {
  using Base = copyable_holder_caster<T, std::shared_ptr<T>>;

 public:
  type_caster() { statekit::python::detail::package(); }

  bool load(handle source, bool convert) {
    const auto* bound = statekit::python::detail::foreign_class<std::remove_const_t<T>>();
    if (bound == nullptr) return Base::load(source, convert);
    std::shared_ptr<T>& holder = this->shared_ptr_storage;
    holder = std::static_pointer_cast<T>(
        statekit::python::detail::package().share_instance(source.ptr(), *bound));
    return holder != nullptr || (convert && source.is_none());
  }

  // Those of the base read pybind11's record of the class, which a foreign class lacks.
  explicit operator std::shared_ptr<T>&() {
    return this->typeinfo != nullptr ? Base::operator std::shared_ptr<T>&()
                                     : this->shared_ptr_storage;
  }
  explicit operator std::shared_ptr<T>*() {
    return this->typeinfo != nullptr ? Base::operator std::shared_ptr<T>*()
                                     : &this->shared_ptr_storage;
  }

  static handle cast(const std::shared_ptr<T>& holder, return_value_policy policy, handle parent) {
    const auto* bound = statekit::python::detail::foreign_class<std::remove_const_t<T>>();
    if (statekit::python::detail::is_unaware_of_owner(holder.get()))
      bound = statekit::python::detail::find_bound<std::remove_const_t<T>>();
    if (bound == nullptr) return Base::cast(holder, policy, parent);
    return (holder ? bound->wrap(holder) : none()).release();
  }
};

template <statekit::python::detail::OwnEnum E>
struct type_caster_enum_type_enabled<E> : std::false_type {};

template <statekit::python::detail::OwnEnum E>
class type_caster<E> : public type_caster_enum_type<E> {
 public:
  type_caster() { statekit::python::detail::adopt_own_enum<E>(); }

  template <class Member>
  static handle cast(Member&& member, return_value_policy policy, handle parent) {
    statekit::python::detail::adopt_own_enum<E>();
    return type_caster_enum_type<E>::cast(std::forward<Member>(member), policy, parent);
  }
};

}  // namespace pybind11::detail
