// attributes.hpp: a bound record's fields as attributes. A write takes effect or raises.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/python/classes/field_objects.hpp"
#include "statekit/python/classes/hints.hpp"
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

template <class T, std::size_t Index>
void validate_field(const core::ReadContext& context, const void* address) {
  const T& object = *static_cast<const T*>(address);
  if constexpr (ValidatedByBase<T, Index>)
    core::validate<typename core::Field<T, Index>::Owner>(context, object);
  core::validate(context, object);
}

/// Sets a field that has a getter and a setter.
template <class T, std::size_t Index, class Content>
void call_setter(const core::ReadContext& context, Assignment& assignment, Content& content) {
  using Field = core::Field<T, Index>;
  T& object = *static_cast<T*>(assignment.begin());
  WalksInPlace::require_none_over(std::addressof(object), sizeof(T));
  std::optional<Content> old;
  if constexpr (ValidatedField<T, Index> || Copyable<Content> ||
                !std::is_reference_v<decltype(Field::get(std::as_const(object)))>) {
    if (assignment.may_refuse) old.emplace(Field::get(std::as_const(object)));
  } else if (assignment.may_refuse) {
    context.fail("cannot be assigned here, as its value cannot be kept in case a validate objects",
                 "assign the whole element");
  }
  context.run_hook([&] { Field::set(object, std::move(content)); });
  try {
    assignment.confirm();
  } catch (...) {
    if (old) context.run_hook([&] { Field::set(object, std::move(*old)); });
    throw;
  }
}

template <class Content>
void replace_member(Assignment& assignment, Content& member, Content& content) {
  if constexpr (!std::is_trivially_copyable_v<Content>)
    WalksInPlace::require_none_over(std::addressof(member), sizeof(Content));
  const auto exchange = [&] {
    if constexpr (core::StandardAtomic<Content>) {
      content.store(member.exchange(content.load()));
    } else {
      std::swap(member, content);
    }
  };
  exchange();
  try {
    assignment.confirm();
  } catch (...) {
    exchange();
    throw;
  }
}

/// Replaces the field whole or not at all.
template <class T, std::size_t Index>
void set_field(ObjectSource& source, [[maybe_unused]] Assignment& assignment) {
  using Field = core::Field<T, Index>;
  using Content = core::field_t<T, Index>;
  const auto commit = [&](auto& content) {
    source.context().finish();
    if constexpr (Field::direct) {
      replace_member(assignment, Field::get(*static_cast<T*>(assignment.begin())), content);
    } else {
      call_setter<T, Index>(source.context(), assignment, content);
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

template <class T, std::size_t Index>
void* locate_field(void* object) {
  return std::addressof(core::Field<T, Index>::get(*static_cast<T*>(object)));
}

/// Null unless `T` has a class.
template <class T>
const LiveType* live_class() {
  const BoundClass* bound = find_bound<T>();
  return bound != nullptr ? package().live_type_of(*bound) : nullptr;
}

template <class T, std::size_t Index>
Attribute make_attribute(const InstanceAccess& owner) {
  using Field = core::Field<T, Index>;
  using Content = core::field_t<T, Index>;
  Attribute field{.owner = &owner,
                  .name = core::field_names<T>[Index],
                  .hint = &hint_for<Content>,
                  .get = &get_field<T, Index>,
                  .set = &set_field<T, Index>,
                  .set_fast = &set_fast<T, Index>,
                  .doc = core::doc_of<Field>(),
                  .is_required = core::is_required<Field>()};
  if constexpr (ValidatedField<T, Index>) field.validate = &validate_field<T, Index>;
  if constexpr (Field::direct && Bindable<Content>) {
    field.locate = &locate_field<T, Index>;
    field.live = &live_class<Content>;
  }
  return field;
}

}  // namespace statekit::python::detail
