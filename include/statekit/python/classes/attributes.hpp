// attributes.hpp: a bound record's fields as attributes. A write takes effect or raises.
#pragma once

#include <cstddef>
#include <memory>
#include <type_traits>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/python/classes/field_objects.hpp"
#include "statekit/python/classes/object_source.hpp"
#include "statekit/python/cpython/object_owner.hpp"

namespace statekit::python::detail {

/// The instance for a direct member, which keeps its parent alive and is frozen if that is.
[[gnu::noinline]] inline py::object member_instance(void* member, const InstanceAccess& info,
                                                    PyObject* parent) {
  py::object instance =
      info.instance_for({keep_alive(py::reinterpret_borrow<py::object>(parent)), member});
  if (Frozen::is_on(parent)) Frozen::put_on(instance.ptr());
  return instance;
}

template <class T, std::size_t Index>
PyObject* get_field(void* address, PyObject* instance) {
  using Field = core::Field<T, Index>;
  using Content = core::field_t<T, Index>;
  T& object = *static_cast<T*>(address);
  if constexpr (Field::direct && Bindable<Content>) {
    if (const BoundClass* bound = find_bound<Content>()) {
      return member_instance(std::addressof(Field::get(object)), *bound->info, instance)
          .release()
          .ptr();
    }
  }
  return field_object(Field::get(std::as_const(object))).release().ptr();
}

/// The short way to set a field to an object that plainly fits. False if it is not one.
template <class T, std::size_t Index>
inline bool set_fast([[maybe_unused]] void* object, [[maybe_unused]] PyObject* value) {
  using Field = core::Field<T, Index>;
  if constexpr (Field::direct && FastValue<core::field_t<T, Index>>) {
    return read_fast(value, Field::get(*static_cast<T*>(object)));
  } else {
    return false;
  }
}

/// Whether the field is a base's, whose `validate` has a say in it too.
template <class T, std::size_t Index, class Base = typename core::Field<T, Index>::Owner>
concept ValidatedByBase =
    !std::is_same_v<Base, T> && core::HasOne<T, Base> && core::Validated<Base>;

template <class T, std::size_t Index>
concept ValidatedField = core::Validated<T> || ValidatedByBase<T, Index>;

/// Replaces the field whole or not at all, and puts the old value back if `validate` objects.
template <class T, std::size_t Index>
void set_field(ObjectSource& source, core::PathFrame& frame, void* address) {
  T& object = *static_cast<T*>(address);
  using Field = core::Field<T, Index>;
  using Content = core::field_t<T, Index>;
  const auto replace = [&](auto& content) {
    if constexpr (Field::direct && core::StandardAtomic<Content>) {
      content.store(Field::get(object).exchange(content.load()));
    } else if constexpr (Field::direct) {
      std::swap(Field::get(object), content);
    } else if constexpr (ValidatedField<T, Index>) {
      Content old(Field::get(std::as_const(object)));
      source.context().run_hook(
          [&] { Field::set(object, std::exchange(content, std::move(old))); });
    } else {
      source.context().run_hook([&] { Field::set(object, std::move(content)); });
    }
  };
  const auto commit = [&](auto& content) {
    source.context().finish();
    if constexpr (!Field::direct) {
      WalksInPlace::require_none_over(address, sizeof(T));
    } else if constexpr (!std::is_trivially_copyable_v<Content>) {
      WalksInPlace::require_none_over(std::addressof(Field::get(object)), sizeof(Content));
    }
    replace(content);
    if constexpr (ValidatedField<T, Index>) {
      try {
        if constexpr (ValidatedByBase<T, Index>)
          core::validate<typename Field::Owner>(source.context(), object);
        core::validate(source.context(), object);
      } catch (...) {
        frame.at_no_child();
        replace(content);
        throw;
      }
    }
  };
  if constexpr (std::is_array_v<Content> && std::is_swappable_v<Content>) {
    Content content{};
    core::fit(source, content);
    commit(content);
  } else if constexpr (std::is_swappable_v<Content> || core::StandardAtomic<Content>) {
    auto content = core::make<Content>(source);
    commit(content);
  } else {
    source.context().fail("cannot be assigned as a whole", "assign its fields one by one");
  }
}

}  // namespace statekit::python::detail
