// construction.hpp: how instances of a bound class get their C++ objects.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/python/classes/attributes.hpp"
#include "statekit/python/classes/detached.hpp"

namespace statekit::python::detail {

/// Each field's place among the constructor's parameters. Added fields come last, so that finding
/// one moves no parameter that `describe` lists; but declared bases come first, as they are stored.
template <class T>
inline constexpr auto parameter_of = []<std::size_t... Index>(std::index_sequence<Index...>) {
  const std::array<bool, sizeof...(Index)> is_late{
      (core::Field<T, Index>::added && !core::HasBases<T>)...};
  std::array<std::size_t, sizeof...(Index)> places{};
  std::size_t next = 0;
  for (const bool late : {false, true}) {
    for (std::size_t field = 0; field < places.size(); ++field) {
      if (is_late[field] == late) places[field] = next++;
    }
  }
  return places;
}(core::FieldIndices<T>());

/// `by_field` in the order of the parameters.
template <class T, class Item, std::size_t Size>
constexpr std::array<Item, Size> as_parameters(const std::array<Item, Size>& by_field) {
  std::array<Item, Size> sorted{};
  for (std::size_t field = 0; field < by_field.size(); ++field)
    sorted[parameter_of<T>[field]] = by_field[field];
  return sorted;
}

template <class T>
inline constexpr auto parameter_names = as_parameters<T>(core::field_names<T>);

/// Sets the given fields from `first` on, and runs the hooks.
template <class T, std::size_t... Index>
[[gnu::noinline]] void fit_arguments(T& object, [[maybe_unused]] PyObject* const* given,
                                     [[maybe_unused]] std::size_t first,
                                     std::index_sequence<Index...> /*unused*/) {
  core::ReadContext context(core::Activity::Converting, argument_options, 0);
  {
    core::PathFrame frame(context, core::field_names<T>.data());
    ObjectSource source(context, Py_None);
    ((Index >= first && given[parameter_of<T>[Index]] != nullptr
          ? (frame.at(Index), source.stand_at(given[parameter_of<T>[Index]]),
             core::fit_field<Index>(source, object))
          : void()),
     ...);
  }
  for (std::size_t field = 0; field < core::field_is_required<T>.size(); ++field) {
    if (core::field_is_required<T>[field] && given[parameter_of<T>[field]] == nullptr)
      context.note_required(core::field_names<T>[field]);
  }
  context.finish();
  core::run_load_hooks(context, object);
}

/// The generated constructor: the fields in order, or by keyword; the rest keep their defaults.
template <class T, class Made = T>
std::shared_ptr<void> construct(PyObject* const* given) {
  std::shared_ptr<T> object = std::make_shared<Made>();
  std::size_t done = 0;
  const bool is_complete = [&]<std::size_t... Index>(std::index_sequence<Index...>) {
    return (((given[parameter_of<T>[Index]] == nullptr
                  ? !core::is_required<core::Field<T, Index>>()
                  : set_fast<T, Index>(object.get(), given[parameter_of<T>[Index]])) &&
             ++done != 0) &&
            ...);
  }(core::FieldIndices<T>());
  if (!is_complete || core::Hooked<T>) fit_arguments(*object, given, done, core::FieldIndices<T>());
  return object;
}

/// The same for a type that has no default value, which is made from the fields that are given.
template <class T>
std::shared_ptr<void> construct_from_parts(PyObject* const* given) {
  const py::dict fields;
  for (const std::string_view name : parameter_names<T>) {
    if (PyObject* value = *given++) fields[text_object(name)] = py::handle(value);
  }
  core::ReadContext context(core::Activity::Converting, argument_options, 0);
  ObjectSource source(context, fields);
  return std::make_shared<T>(core::make_whole<T>(source));
}

template <class T>
void restore(PyObject* instance, core::Reader& reader) {
  const BoundClass& bound = *find_bound<T>();
  if constexpr (!std::is_move_assignable_v<T> && !core::In<T, core::Category::Adapted>) {
    if (!bound.info->is_blank(instance)) {
      T& object = *static_cast<T*>(require_object(instance, *bound.info));
      WalksInPlace::require_none_over(std::addressof(object), sizeof(T));
      return core::fit(reader, object);
    }
  }
  auto object = core::make_pointee<std::shared_ptr<T>>(reader);
  reader.context().finish();
  package().give_object(bound, instance, std::move(object));
}

template <class T, class Source>
py::object read_instance(Source& source) {
  std::shared_ptr<T> object;
  if (source.kind() == Kind::None) core::refuse(source, core::type_name<T>);
  core::fit(source, object);
  return py::cast(std::move(object));
}

template <class T>
const T& object_at(const void* address) {
  return *static_cast<const T*>(address);
}

template <class T>
void* address_in_family(PyObject* object) {
  void* address = find_bound<T>()->info->address_in(object);
  if constexpr (core::HasSubtypes<T>) {
    const auto try_subtype = [&]<class Subtype>(Subtype* /*type*/) {
      if (const BoundClass* bound = address == nullptr ? find_bound<Subtype>() : nullptr)
        address = static_cast<T*>(static_cast<Subtype*>(bound->info->address_in(object)));
    };
    [&]<class... Family>(core::TypeList<Family...>) {
      (try_subtype(static_cast<Family*>(nullptr)), ...);
    }(core::family_of<T>);
  }
  return address;
}

template <class T>
BoundClass make_bound_class(const InstanceAccess& info) {
  BoundClass bound{.info = &info, .size = sizeof(T), .number = package().count_bound_classes()};
  bound.has_shared_parts = !Copyable<T> || core::holds<T, ~0U> ||
                           !core::In<T, core::Category::Record> ||
                           !(std::is_aggregate_v<T> || std::is_trivially_copyable_v<T>);
  bound.refuses_writes_itself = core::In<T, core::Category::Extension>;
  bound.default_metaclass = backend::default_metaclass();
  bound.class_in_tuple = checked(PyTuple_Pack(1, info.type)).release().ptr();
  bound.address_in = &address_in_family<T>;
  bound.write = [](core::Writer& writer, const void* object) {
    write_in_place(writer, object_at<T>(object));
  };
  bound.build = [](core::ValueBuilder& builder, const void* object) {
    core::emit(builder, object_at<T>(object));
  };
  bound.repr = [](const void* object) { return statekit::repr(object_at<T>(object)); };
  bound.equal = [](const void* left, const void* right) {
    return statekit::equal(object_at<T>(left), object_at<T>(right));
  };
  bound.wrap = [](const std::shared_ptr<const void>& object) {
    auto pointer = std::static_pointer_cast<T>(std::const_pointer_cast<void>(object));
    if (is_unaware_of_owner(pointer.get())) return find_bound<T>()->info->instance_for(pointer);
    return py::cast(std::move(pointer));
  };
  bound.emit_shared = &core::emit_erased_pointer<T>;
  bound.read = &read_instance<T, core::Reader>;
  bound.read_value = &read_instance<T, core::ValueSource>;
  bound.key_schema = &core::key_schema_of<T>;
  if constexpr (core::Concrete<T>) {
    bound.restore = &restore<T>;
    bound.copy = [](const void* original) -> std::shared_ptr<void> {
      return copy_of<std::shared_ptr<T>>(object_at<T>(original));
    };
    if constexpr (std::is_move_assignable_v<T>) {
      bound.assign = [](void* object, void* moved_from) {
        WalksInPlace::require_none_over(object, sizeof(T));
        *static_cast<T*>(object) = std::move(*static_cast<T*>(moved_from));
      };
    }
    if constexpr (core::is_default_constructible<T> &&
                  (std::is_move_assignable_v<T> || !core::In<T, core::Category::Adapted>)) {
      bound.reset = [](PyObject* instance) {
        package().give_object(*find_bound<T>(), instance, std::make_shared<T>());
      };
    }
  }
  return bound;
}

}  // namespace statekit::python::detail
