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

#include "statekit/python/calls.hpp"
#include "statekit/python/casters.hpp"
#include "statekit/python/construction.hpp"
#include "statekit/python/hints.hpp"
#include "statekit/python/protocols.hpp"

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
  if (!find_enum(typeid(E))) {
    py::native_enum<E> cls(py::reinterpret_borrow<py::object>(scope), name,
                           core::FlagSet<E> ? "enum.Flag" : "enum.Enum", doc);
    for (const auto& member : core::enum_members<E>)
      cls.value(std::string(member.name).c_str(), member.value);
    for (const auto& alias : core::enum_spellings<E>) {
      if (alias.name != enum_name(alias.value))
        cls.value(std::string(alias.name).c_str(), alias.value);
    }
    cls.finalize();
    announce(find_enum(typeid(E)), core::type_names<E>, 0, py::none());
  }
  require_layout(find_enum(typeid(E)), layout_of<E>());
  also_name(scope, name, find_enum(typeid(E)));
  return py::reinterpret_borrow<py::object>(find_enum(typeid(E)));
}

template <class T, class... Bases, class... Extra>
void bind_class(py::handle scope, const char* name, const Extra&... extra);

/// Binds the enums and records in `T` that no module has bound yet.
template <class T>
void bind_met(py::handle scope) {
  using enum core::Category;
  if constexpr (core::In<T, Enum>) {
    if (const py::handle known = find_enum(typeid(T))) return require_layout(known, layout_of<T>());
    if (find_class(typeid(T)) == nullptr)
      bind_enum<T>(scope, free_name(scope, core::type_name<T>).c_str(), "");
  } else if constexpr (core::In<T, Record>) {
    if (const ClassInfo* known = find_class(typeid(T)))
      return require_layout(class_of(*known), layout_of<T>());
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
  const ClassInfo* known = find_class(typeid(Subtype));
  ClassInfo& base = *find_class(typeid(Base));
  if (known == nullptr)
    return bind_class<Subtype, Base>(scope, free_name(scope, core::type_name<Subtype>).c_str());
  require_layout(class_of(*known), layout_of<Subtype>());
  if (PyType_IsSubtype(known->type, base.type) == 0) allow_upcast<Subtype, Base>(base);
}

template <class T>
inline Constructor constructor_of;

[[gnu::noinline]] inline void define_construction(Constructor& constructor,
                                                  std::span<const Attribute> attributes,
                                                  const py::object& defaults, vectorcallfunc call) {
  py::list names;
  py::list hints;
  for (const Attribute& field : attributes) {
    names.append(python_name(field.name));
    hints.append(field.hint_in);
  }
  const py::handle cls = class_of(*constructor.info);
  const py::object signature =
      attribute<"constructor_signature">(classes_module())(names, hints, defaults);
  constructor.overload = define_constructor(
      cls, signature.cast<std::string>(),
      [&constructor](PyObject* instance, const py::args& args, const py::kwargs& kwargs) {
        initialise(constructor, instance, args, kwargs);
      });
  cls.attr("__match_args__") = py::tuple(names);
  constructor.info->type->tp_vectorcall = call;
}

template <class T, std::size_t... Index>
void define_fields(py::handle scope, const ClassInfo& info,
                   std::index_sequence<Index...> /*unused*/) {
  (bind_met<core::field_t<T, Index>>(scope), ...);
  const std::array<Attribute, sizeof...(Index)> attributes{Attribute{
      core::field_names<T>[Index], hint_for<core::field_t<T, Index>>(true),
      hint_for<core::field_t<T, Index>>(false), &get_field<T, Index>, &set_field<T, Index>}...};
  const std::string class_hint = qualified_name(class_of(info));
  for (const Attribute& attribute : attributes)
    define_attribute(class_of(info), class_hint, attribute);
  if constexpr (core::Concrete<T>) {
    auto defaults = py::reinterpret_borrow<py::object>(class_of(info));
    if constexpr (core::is_default_constructible<T>) {
      constructor_of<T> = {&info, core::field_names<T>, &construct<T>};
      defaults = py::cast(std::make_shared<T>());
    } else {
      constructor_of<T> = {&info, core::field_names<T>, &construct_from_parts<T>};
    }
    define_construction(
        constructor_of<T>, attributes, defaults,
        [](PyObject* cls, PyObject* const* arguments, std::size_t flags, PyObject* keywords) {
          const auto count = static_cast<std::size_t>(PyVectorcall_NARGS(flags));
          return call_class(constructor_of<T>, cls, {arguments, count}, keywords);
        });
  }
}

template <class T, class... Bases, class... Extra>
void bind_class(py::handle scope, const char* name, const Extra&... extra) {
  const py::class_<T, Bases..., std::shared_ptr<T>> cls(
      scope, name, py::metaclass(callable_metaclass()), extra...);
  ClassInfo& info = *find_class(typeid(T));
  require_layout(cls, layout_of<T>());
  guard_against_uninitialised(info);
  info.type->tp_dealloc = &delete_instance<T>;
  // Never freed: other modules keep the address.
  const auto* bound = new BoundType(make_bound_type<T>(info));
  announce(cls, core::type_names<T>, core::version_of<T>, py::capsule(bound));
  define_protocols(cls, qualified_name(cls), bound);
  if constexpr (core::In<T, core::Category::Record>) {
    [&]<class... Subtypes>(subtypes<Subtypes...>) {
      (bind_subtype<T, Subtypes>(scope), ...);
    }(typename core::SubtypesOf<T>::type());
    define_fields<T>(scope, info, core::FieldIndices<T>());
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
    ((detail::find_class(typeid(Bases)) == nullptr ? detail::bind_met<Bases>(scope) : void()), ...);
    if (detail::find_class(typeid(T)) == nullptr)
      detail::bind_class<T, Bases...>(scope, chosen.c_str(), extra...);
    const detail::BoundType* bound = detail::find_bound<T>();
    if (bound == nullptr) {
      throw py::import_error(
          detail::core::concat("cannot bind ", chosen, ": it has a py::class_ already"));
    }
    detail::require_layout(detail::class_of(*bound->info), detail::layout_of<T>());
    detail::also_name(scope, chosen.c_str(), detail::class_of(*bound->info));
    return py::reinterpret_borrow<py::class_<T, Bases..., std::shared_ptr<T>>>(
        detail::class_of(*bound->info));
  }
}

}  // namespace statekit::python
