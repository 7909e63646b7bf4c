// bind.hpp: a nanobind class or enum from a C++ type, with nothing written twice.
//
//   NB_MODULE(engine, m) { statekit::nanobind::bind<Plan>(m).def("run", &Plan::run); }
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <type_traits>

#include "statekit/nanobind/casters.hpp"
#include "statekit/nanobind/classes/definition.hpp"

namespace statekit::nanobind {

/// Makes `E` an `enum.Enum`, or an `enum.Flag` if it is described as flags, and returns the class.
template <class E>
  requires std::is_enum_v<E>
nb::object bind(nb::handle scope, const char* name = nullptr) {
  detail::prepare_module();
  detail::bind_enum<E>(scope, name);
  return detail::named_in(scope, name, detail::core::type_name<E>, nb::type<E>());
}

/// Makes a class for the record `T` and for the enums, records and subtypes in it, and returns it
/// for more definitions. `extra` is for `nb::class_`. If `T` has a class already, that is the one.
template <class T, class... Base, class... Extra>
  requires(!std::is_enum_v<T>)
nb::class_<T, Base...> bind(nb::handle scope, const char* name = nullptr, const Extra&... extra) {
  if constexpr (detail::core::In<T, detail::core::Category::Unsupported>) {
    detail::core::explain_unsupported<T>();
  } else {
    static_assert(detail::core::In<T, detail::core::Category::Record>,
                  "statekit: nanobind::bind takes an enum, an aggregate, or a class whose describe "
                  "has fields; other types need no binding to be fields");
    detail::prepare_module();
    (detail::bind_parts<Base>(scope), ...);
    detail::bind_record<T, Base...>(scope, name, extra...);
    return nb::borrow<nb::class_<T, Base...>>(
        detail::named_in(scope, name, detail::core::type_name<T>, nb::type<T>()));
  }
}

}  // namespace statekit::nanobind
