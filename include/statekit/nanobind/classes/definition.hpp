// definition.hpp: defines the class or the enum for a type, and for the types in it.
#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <cstddef>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "statekit/binary/encoding.hpp"
#include "statekit/nanobind/classes/fields.hpp"
#include "statekit/nanobind/classes/methods.hpp"
#include "statekit/python/cpython/free_threading.hpp"
#include "statekit/reflect/equal.hpp"
#include "statekit/reflect/printer.hpp"

namespace statekit::nanobind::detail {

[[gnu::visibility("hidden")]] inline void prepare_module() {
  if (!python::detail::require_gil()) throw nb::python_error();
  static bool translates = false;
  if (!std::exchange(translates, true)) nb::register_exception_translator(&translate_error);
}

/// `given`, or else the type's own name; that gains a number if the scope has it already.
inline std::string name_for(nb::handle scope, const char* given, std::string_view own) {
  std::string name(given != nullptr ? given : own);
  for (int count = 2; given == nullptr && nb::hasattr(scope, name.c_str()); ++count)
    name = core::concat(own, "_", count);
  return name;
}

/// Gives the class this name too, as it may have been bound elsewhere or as a part of another.
inline nb::object named_in(nb::handle scope, const char* given, std::string_view own,
                           nb::handle cls) {
  const nb::str name = str_of(given != nullptr ? given : own);
  if (given != nullptr || !nb::hasattr(scope, name)) nb::setattr(scope, name, cls);
  return nb::borrow(cls);
}

template <class E>
void bind_enum(nb::handle scope, const char* name) {
  if (!nb::type<E>().is_valid()) {
    const std::string chosen = name_for(scope, name, core::type_name<E>);
    nb::enum_<E> cls = core::FlagSet<E> ? nb::enum_<E>(scope, chosen.c_str(), nb::is_flag())
                                        : nb::enum_<E>(scope, chosen.c_str());
    for (const E member : enum_values<E>())
      cls.value(python_name(enum_name(member)).c_str(), member);
  }
  const auto name_member = [](nb::handle member) { return to_value(nb::cast<E>(member)); };
  if (!bound_types().enums.try_emplace(nb::type<E>().ptr(), name_member).second) return;
  bound_types().add_maker(Kind::Enum, core::type_name<E>, [](const Value& member, bool /*frozen*/) {
    return nb::cast(from_value<E>(member));
  });
}

template <class T>
RecordType record_type() {
  return {.state = [](const void* object) { return to_value(*static_cast<const T*>(object)); },
          .write = [](core::Writer& writer,
                      const void* object) { core::emit(writer, *static_cast<const T*>(object)); },
          .copy =
              [](void* place, const void* object) {
                new (place) T(detail::copy_of(*static_cast<const T*>(object)));
              },
          .decode =
              [](void* place, const core::Input& message) {
                new (place) T(core::decode_input<T>(message, {}));
              },
          .construct =
              [](void* place, const Given& fields) {
                core::ReadContext context(core::Activity::Converting, given_options, 0);
                GivenSource source(context, fields);
                new (place) T(core::make_whole<T>(source));
              }};
}

template <class T>
nb::object make_record(const Value& state, bool frozen) {
  const auto fill = [&](void* place) { new (place) T(from_value<T>(state)); };
  return new_instance(nb::type<T>(), frozen, fill);
}

inline std::string constructor_signature(std::span<const std::string_view> fields) {
  std::string signature = "def __init__(self";
  for (const std::string_view name : fields) signature += ", " + python_name(name) + " = ...";
  return signature + ") -> None";
}

template <class T, class Class, std::size_t... Index>
void define_fields(Class& cls, std::index_sequence<Index...> /*unused*/) {
  const std::array<FieldFacts<T>, sizeof...(Index)> fields{FieldFacts<T>{
      core::field_names<T>[Index], core::doc_of<core::Field<T, Index>>(),
      core::Field<T, Index>::direct, &validate_field<T, typename core::Field<T, Index>::Owner>}...};
  for (const FieldFacts<T>& field : fields) {
    cls.def_prop_rw(
        python_name(field.name).c_str(),
        [field](nb::pointer_and_handle<T> self) { return read_field(self, field); },
        [field](T& object, nb::handle given) { write_field(object, field, given); },
        nb::for_getter(std::string(field.doc).c_str()), nb::for_setter(nb::arg("value").none()));
  }
}

template <class T, class Class>
void define_methods(Class& cls) {
  using Self = nb::pointer_and_handle<T>;
  cls.def(
      "__init__",
      [](Self self, const nb::args& positional, const nb::kwargs& keywords) {
        initialise(self.h, nb::type<T>(), core::field_names<T>, positional, keywords);
      },
      nb::sig(constructor_signature(core::field_names<T>).c_str()));
  cls.def("__repr__", [](const T& object) { return str_of(statekit::repr(object)); });
  cls.def(
      "__eq__",
      [](Self left, Self right) {
        return &require_record_type(left.h) == record_type_of(right.h) &&
               statekit::equal(*left.p, *right.p);
      },
      nb::is_operator());
  cls.def("__copy__", &shallow_copy);
  cls.def("__getstate__", &get_state);
  cls.def(
      "__setstate__", [](Self self, nb::handle state) { set_state(self.h, state); },
      nb::arg("state").none());
  cls.attr("__reduce_ex__") = support("reduce_ex");
  cls.attr("__hash__") = nb::none();
}

/// nanobind takes an object's address for that of its base, so it would misread any other base.
template <class T, class Base>
void require_leading_base() {
  bool leads = false;
  if constexpr (requires(Base* base) { static_cast<T*>(base); }) {  // It is not virtual.
    T* object = std::allocator<T>().allocate(1);
    leads = static_cast<void*>(static_cast<Base*>(object)) == static_cast<void*>(object);
    std::allocator<T>().deallocate(object, 1);
  }
  if (leads) return;
  throw nb::import_error(core::concat("cannot bind ", core::type_name<T>, ": nanobind needs ",
                                      core::type_name<Base>,
                                      " to lie at its start, as a first base that is not virtual")
                             .c_str());
}

template <class T>
void bind_parts(nb::handle scope);

template <class T, class... Base, class... Extra>
void bind_record(nb::handle scope, const char* name, const Extra&... extra) {
  (require_leading_base<T, Base>(), ...);
  const bool has_class = nb::type<T>().is_valid();
  if constexpr (core::Concrete<T>) {
    if (!bound_types().records.try_emplace(typeid(T), record_type<T>()).second) return;
    bound_types().add_maker(Kind::Record, core::type_name<T>, &make_record<T>);
    if (has_class && !nb::hasattr(nb::type<T>(), "__copy__")) {
      throw nb::import_error(
          core::concat("cannot bind ", core::type_name<T>, ": it has an nb::class_ already")
              .c_str());
    }
  } else if (!bound_types().abstract_records.insert(typeid(T)).second) {
    return;
  }
  if (!has_class) {
    nb::class_<T, Base...> cls(scope, name_for(scope, name, core::type_name<T>).c_str(), extra...);
    if constexpr (core::Concrete<T>) {
      define_fields<T>(cls, core::FieldIndices<T>());
      define_methods<T>(cls);
    }
  }
  [&]<class... Subtypes>(subtypes<Subtypes...>) {
    (bind_record<Subtypes, T>(scope, nullptr), ...);
  }(typename core::SubtypesOf<T>::type());
  [&]<class... Fields>(core::TypeList<Fields...>) {
    (bind_parts<Fields>(scope), ...);
  }(core::parts_of<T>());
}

/// Binds the enums and records in `T`, itself included.
template <class T>
void bind_parts(nb::handle scope) {
  using enum core::Category;
  if constexpr (core::In<T, Enum>) {
    bind_enum<std::remove_cv_t<T>>(scope, nullptr);
  } else if constexpr (core::In<T, Record>) {
    bind_record<std::remove_cv_t<T>>(scope, nullptr);
  } else if constexpr (core::In<T, Pointer>) {
    bind_parts<core::pointee_t<T>>(scope);
  } else if constexpr (!core::In<T, Adapted>) {
    [&]<class... Parts>(core::TypeList<Parts...>) {
      (bind_parts<Parts>(scope), ...);
    }(core::parts_of<T>());
  }
}

}  // namespace statekit::nanobind::detail
