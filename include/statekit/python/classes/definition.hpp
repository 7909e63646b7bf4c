// definition.hpp: defines the class or the enum for a type, and for the types in it.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include <pybind11/native_enum.h>
#include <pybind11/pybind11.h>

#include "statekit/python/casters.hpp"
#include "statekit/python/classes/construction.hpp"

namespace statekit::python::detail {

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
    package().announce(find_enum<E>(), core::type_names<E>, 0, nullptr);
  }
  package().require_layout(find_enum<E>(), layout_of<E>());
  package().also_name(scope, name, find_enum<E>());
  return py::reinterpret_borrow<py::object>(find_enum<E>());
}

template <class T, class... Options, class... Extra>
void bind_class(py::handle scope, const char* name, const Extra&... extra);

/// Binds the enums and records in `T` that no module has bound yet.
template <class T>
void bind_met(py::handle scope) {
  using enum core::Category;
  if constexpr (core::In<T, Enum>) {
    if (const py::handle known = find_enum<T>())
      return package().require_layout(known, layout_of<T>());
    if (!find_class<T>())
      bind_enum<T>(scope, package().free_name(scope, core::type_name<T>).c_str(), "");
  } else if constexpr (core::In<T, Record>) {
    if (const py::handle known = find_class<T>())
      return package().require_layout(known, layout_of<T>());
    bind_class<T>(scope, package().free_name(scope, core::type_name<T>).c_str());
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
  if (const py::handle known = find_class<Subtype>())
    return package().require_layout(known, layout_of<Subtype>());
  bind_class<Subtype, Base>(scope, package().free_name(scope, core::type_name<Subtype>).c_str());
}

/// The body of the generated overload of `__init__`. A misfit passes the call on to any others.
struct GeneratedOverload {
  std::shared_ptr<void> operator()(const py::args& args, const py::kwargs& kwargs) const {
    try {
      return package().make_object(*constructor, args, kwargs, false);
    } catch (const ConversionError&) {
      if (!constructor->has_overloads) throw;
      throw py::reference_cast_error();
    }
  }

  const Constructor* constructor;
};

// These three are hidden, so that their statics belong to the module that binds the type.

/// Null unless this module has bound the type.
template <class T>
[[gnu::visibility("hidden")]] BoundClass*& own_class() {
  static BoundClass* bound = nullptr;
  return bound;
}

/// The constructor makes a `Made`, which is `T` or its trampoline.
template <class T, class Made = T>
[[gnu::visibility("hidden")]] void define_construction(BoundClass& bound) {
  const auto& info = static_cast<const backend::Class<T>&>(*bound.info);
  std::array<Attribute, core::field_count<T>> by_field{};
  std::copy(bound.attributes.begin(), bound.attributes.end(), by_field.begin());
  const auto attributes = as_parameters<T>(by_field);
  static Constructor constructor;
  constructor = {&info, parameter_names<T>};
  auto defaults = py::reinterpret_borrow<py::object>(info.cls());
  if constexpr (core::is_default_constructible<Made>) {
    constructor.make = &construct<T, Made>;
    defaults = info.create(std::shared_ptr<T>(std::make_shared<Made>()));
  } else {
    constructor.make = &construct_from_parts<T>;
  }
  constructor.overload =
      info.define_constructor(package().constructor_signature(info.cls(), attributes, defaults),
                              GeneratedOverload{&constructor});
  // Kept, so that the overload outlives a replacement of `__init__`.
  constructor.function = Py_NewRef(find_method(info.type, interned<"__init__">()));
  package().show_signature(info.cls(), constructor.function);
  // A metaclass of the user's own does not tell.
  constructor.has_overloads =
      !py::type::handle_of(info.cls()).is(package().metaclass_over(backend::default_metaclass()));
  bound.constructor = &constructor;
  info.type->tp_vectorcall = [](PyObject* cls, PyObject* const* arguments, std::size_t flags,
                                PyObject* keywords) {
    const auto count = static_cast<std::size_t>(PyVectorcall_NARGS(flags));
    return package().call_class(constructor, cls, {arguments, count}, keywords);
  };
}

template <class T, std::size_t... Index>
[[gnu::visibility("hidden")]] void define_fields([[maybe_unused]] py::handle scope,
                                                 const backend::Class<T>& info, BoundClass& bound,
                                                 std::index_sequence<Index...> /*unused*/) {
  (bind_met<core::field_t<T, Index>>(scope), ...);
  static std::array<Attribute, sizeof...(Index)> attributes{make_attribute<T, Index>(info)...};
  bound.attributes = attributes;
  for (const Attribute& field : attributes) package().define_field(field);
  if constexpr (core::Concrete<T>) define_construction<T>(bound);
}

inline core::ObjectClass class_of_object(const void* whole, const std::type_info& type) {
  const BoundClass* bound = has_gil() ? class_overridden_by(type) : nullptr;
  if (bound == nullptr) return {&type};
  void* object = const_cast<void*>(bound->trampoline->object_in(whole));
  const py::object instance = bound->info->instance_for({std::make_shared<bool>(), object});
  const PyTypeObject* cls = Py_TYPE(instance.ptr());
  return {bound->info->cpp_type, cls != bound->info->type ? cls : nullptr};
}

/// `Options` are the bases and perhaps a trampoline.
template <class T, class... Options, class... Extra>
void bind_class(py::handle scope, const char* name, const Extra&... extra) {
  WalksInPlace::join();
  core::library_classes = &class_of_object;
  const py::class_<T, Options..., std::shared_ptr<T>> cls(
      scope, name, py::metaclass(package().metaclass_over(backend::default_metaclass())), extra...);
  package().require_layout(cls, layout_of<T>());
  // Never freed: other modules keep their addresses.
  const auto* info = new backend::Class<T>(cls);
  BoundClass* bound = own_class<T>() = new BoundClass(make_bound_class<T>(*info));
  package().announce(cls, core::type_names<T>, core::version_of<T>, bound);
  if constexpr (core::In<T, core::Category::Record>) {
    [[maybe_unused]] const auto check_base = []<class Option>(Option* /*type*/) {
      if constexpr (!std::is_base_of_v<T, Option>) core::warn_if_base_is_omitted<T, Option>();
    };
    (check_base(static_cast<Options*>(nullptr)), ...);
    [&]<class... Subtypes>(subtypes<Subtypes...>) {
      (bind_subtype<T, Subtypes>(scope), ...);
    }(typename core::SubtypesOf<T>::type());
    define_fields<T>(scope, *info, *bound, core::FieldIndices<T>());
  }
}

}  // namespace statekit::python::detail
