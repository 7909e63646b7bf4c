// bind.hpp: a Python class or enum from a C++ type, with nothing written twice.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include <pybind11/native_enum.h>
#include <pybind11/pybind11.h>

#include "classes/calls.hpp"
#include "classes/methods.hpp"
#include "classes/protocols.hpp"
#include "statekit/python/casters.hpp"
#include "statekit/python/classes/construction.hpp"
#include "statekit/python/classes/hints.hpp"

namespace statekit::python {
namespace detail {

/// Tells `load` that the names stand for the class.
[[gnu::noinline]] inline void announce(py::handle cls, const core::Names& names, int version,
                                       const py::object& native) {
  py::list former;
  for (std::size_t at = 0; at < names.former_count; ++at) former.append(str_of(names.former[at]));
  attribute<"add_bound">(classes_module())(cls, str_of(names.current), former, version, native);
}

/// pybind11 knows a type by its C++ name alone, which two modules may give to different types.
[[gnu::noinline]] inline void require_layout(py::handle cls, const std::string& layout) {
  attribute<"require_layout">(classes_module())(cls, layout);
}

/// Only constants go into it: a variable may be another module's, if symbols are not hidden.
template <class T>
std::string layout_of() {
  std::string layout = core::concat(sizeof(T), typeid(decltype(core::parts_of<T>())).name());
  if constexpr (core::In<T, core::Category::Record>) {
    constexpr auto hash = core::record_symbol<T>.hash;
    layout += core::concat(" ", hash);
  } else if constexpr (core::In<T, core::Category::Enum>) {
    constexpr auto members = core::enum_members<T>;
    for (const auto& member : members)
      layout += core::concat(" ", member.name, "=", static_cast<std::int64_t>(member.value));
  }
  return layout;
}

/// For a type that is met: its own name, or `Name_2` and so on if the scope has used that.
[[gnu::noinline]] inline std::string free_name(py::handle scope, std::string_view own) {
  std::string name(own);
  for (int number = 2; py::hasattr(scope, name.c_str()); ++number)
    name = core::concat(own, "_", number);
  return name;
}

/// Gives a class that exists already a name in this scope too.
inline void also_name(py::handle scope, const char* name, py::handle cls) {
  if (!py::hasattr(scope, name)) scope.attr(name) = cls;
  if (!cls.is(py::getattr(scope, name))) {
    throw py::import_error(
        core::concat("cannot bind ", name, ": something else has that name; pass another to bind"));
  }
}

template <class E>
py::object bind_enum(py::handle scope, const char* name, const char* doc) {
  if (!find_enum<E>()) {
    py::native_enum<E> cls(py::reinterpret_borrow<py::object>(scope), name,
                           core::FlagSet<E> ? "enum.Flag" : "enum.Enum", doc);
    for (const auto& member : core::enum_members<E>)
      cls.value(std::string(member.name).c_str(), member.value);
    for (const auto& alias : core::enum_spellings<E>) {
      if (alias.name != enum_name(alias.value))
        cls.value(std::string(alias.name).c_str(), alias.value);
    }
    cls.finalize();
    announce(find_enum<E>(), core::type_names<E>, 0, py::none());
  }
  require_layout(find_enum<E>(), layout_of<E>());
  also_name(scope, name, find_enum<E>());
  return py::reinterpret_borrow<py::object>(find_enum<E>());
}

template <class T, class... Bases, class... Extra>
void bind_class(py::handle scope, const char* name, const Extra&... extra);

/// Binds the enums and records in `T` that no module has bound yet.
template <class T>
void bind_met(py::handle scope) {
  using enum core::Category;
  if constexpr (core::In<T, Enum>) {
    if (const py::handle known = find_enum<T>()) return require_layout(known, layout_of<T>());
    if (!backend::find_class<T>())
      bind_enum<T>(scope, free_name(scope, core::type_name<T>).c_str(), "");
  } else if constexpr (core::In<T, Record>) {
    if (const py::handle known = backend::find_class<T>())
      return require_layout(known, layout_of<T>());
    bind_class<T>(scope, free_name(scope, core::type_name<T>).c_str());
  } else if constexpr (core::In<T, Pointer>) {
    bind_met<core::pointee_t<T>>(scope);
  } else if constexpr (core::In<T, Unsupported>) {
    core::explain_unsupported<T>();
  } else if constexpr (!core::In<T, Adapted>) {
    [&]<class... Parts>(core::TypeList<Parts...>) {
      (bind_met<Parts>(scope), ...);
    }(core::parts_of<T>());
  }
}

template <class Base, class Subtype>
void bind_subtype(py::handle scope) {
  if (const py::handle known = backend::find_class<Subtype>())
    return require_layout(known, layout_of<Subtype>());
  bind_class<Subtype, Base>(scope, free_name(scope, core::type_name<Subtype>).c_str());
}

/// `defaults` is the default instance or, if there is none, the class.
[[gnu::noinline]] inline std::string constructor_signature(py::handle cls,
                                                           std::span<const Attribute> attributes,
                                                           const py::object& defaults) {
  py::list names;
  py::list hints;
  for (const Attribute& field : attributes) {
    names.append(str_of(python_name(field.name)));
    hints.append(str_of(field.hint(true)));
  }
  cls.attr("__match_args__") = py::tuple(names);
  return attribute<"constructor_signature">(classes_module())(names, hints, defaults)
      .cast<std::string>();
}

// These two are hidden, so that their statics belong to the module that binds the type.
template <class T>
[[gnu::visibility("hidden")]] void define_construction(const backend::Class<T>& info,
                                                       BoundClass& bound,
                                                       std::span<const Attribute> attributes) {
  static Constructor constructor;
  constructor = {&info, parameter_names<T>};
  auto defaults = py::reinterpret_borrow<py::object>(info.cls());
  if constexpr (core::is_default_constructible<T>) {
    constructor.make = &construct<T>;
    defaults = info.create(std::make_shared<T>());
  } else {
    constructor.make = &construct_from_parts<T>;
  }
  constructor.overload = info.define_constructor(
      constructor_signature(info.cls(), attributes, defaults), GeneratedOverload{&constructor});
  // Kept, so that the overload outlives a replacement of `__init__`.
  constructor.function = Py_NewRef(find_method(info.type, interned<"__init__">()));
  // A metaclass of the user's own does not tell.
  constructor.has_overloads = !py::type::handle_of(info.cls()).is(bound_metaclass());
  bound.constructor = &constructor;
  info.type->tp_vectorcall = [](PyObject* cls, PyObject* const* arguments, std::size_t flags,
                                PyObject* keywords) {
    const auto count = static_cast<std::size_t>(PyVectorcall_NARGS(flags));
    return call_class(constructor, cls, {arguments, count}, keywords);
  };
}

template <class T, std::size_t... Index>
[[gnu::visibility("hidden")]] void define_fields([[maybe_unused]] py::handle scope,
                                                 const backend::Class<T>& info, BoundClass& bound,
                                                 std::index_sequence<Index...> /*unused*/) {
  (bind_met<core::field_t<T, Index>>(scope), ...);
  static const std::array<Attribute, sizeof...(Index)> attributes{Attribute{
      &info, core::field_names<T>[Index], &hint_for<core::field_t<T, Index>>, &get_field<T, Index>,
      &set_field<T, Index>, ValidatedField<T, Index> ? nullptr : &set_fast<T, Index>}...};
  const std::string class_hint = qualified_name(info.cls());
  for (const Attribute& field : attributes) FieldProperty::define(field, class_hint);
  if constexpr (core::Concrete<T>) define_construction(info, bound, as_parameters<T>(attributes));
}

template <class T, class... Bases, class... Extra>
void bind_class(py::handle scope, const char* name, const Extra&... extra) {
  WalksInPlace::join();
  const py::class_<T, Bases..., std::shared_ptr<T>> cls(scope, name,
                                                        py::metaclass(bound_metaclass()), extra...);
  require_layout(cls, layout_of<T>());
  // Never freed: other modules keep their addresses.
  const auto* info = new backend::Class<T>(cls);
  auto* bound = new BoundClass(make_bound_class<T>(*info));
  announce(cls, core::type_names<T>, core::version_of<T>, py::capsule(bound));
  define_protocols(cls, qualified_name(cls), bound);
  if constexpr (core::In<T, core::Category::Record>) {
    (core::warn_if_base_is_omitted<T, Bases>(), ...);
    [&]<class... Subtypes>(subtypes<Subtypes...>) {
      (bind_subtype<T, Subtypes>(scope), ...);
    }(typename core::SubtypesOf<T>::type());
    define_fields<T>(scope, *info, *bound, core::FieldIndices<T>());
  }
}

}  // namespace detail

/// Makes `E` an `enum.Enum`, or an `enum.Flag` if it is described as flags, and returns the class.
template <class E>
  requires std::is_enum_v<E>
py::object bind(py::handle scope, const char* name = nullptr, const char* doc = "") {
  detail::import_statekit();
  register_errors();
  return detail::bind_enum<E>(
      scope, name != nullptr ? name : std::string(detail::core::type_name<E>).c_str(), doc);
}

/// Makes a class for `T` and for the enums, records and subtypes in it, and returns it for more
/// definitions. `extra` is for `py::class_`: a docstring, `py::dynamic_attr()`. If some module has
/// bound `T` already, that class is the one, and `extra` has no effect. An adapted type gets no
/// attributes and no constructor.
template <class T, class... Bases, class... Extra>
  requires(!std::is_enum_v<T>)
py::class_<T, Bases..., std::shared_ptr<T>> bind(py::handle scope, const char* name = nullptr,
                                                 const Extra&... extra) {
  if constexpr (detail::core::In<T, detail::core::Category::Unsupported>) {
    detail::core::explain_unsupported<T>();
  } else {
    static_assert(
        detail::Bindable<T>,
        "statekit: bind takes an enum, an aggregate, or a class with a describe or an adapt; "
        "containers and numbers need no binding");
    const std::string chosen(name != nullptr ? name : detail::core::type_name<T>);
    detail::import_statekit();
    register_errors();
    ((detail::backend::find_class<Bases>() ? void() : detail::bind_met<Bases>(scope)), ...);
    if (!detail::backend::find_class<T>())
      detail::bind_class<T, Bases...>(scope, chosen.c_str(), extra...);
    const detail::BoundClass* bound = detail::find_bound<T>();
    if (bound == nullptr) {
      throw py::import_error(
          detail::core::concat("cannot bind ", chosen, ": it has a py::class_ already"));
    }
    detail::require_layout(bound->info->cls(), detail::layout_of<T>());
    detail::also_name(scope, chosen.c_str(), bound->info->cls());
    return py::reinterpret_borrow<py::class_<T, Bases..., std::shared_ptr<T>>>(bound->info->cls());
  }
}

}  // namespace statekit::python
