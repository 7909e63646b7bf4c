// bind.hpp: a Python class or enum from a C++ type, with nothing written twice.
//
//   PYBIND11_MODULE(engine, m) { statekit::python::bind<Plan>(m).def("run", &Plan::run); }
#pragma once

#include <memory>
#include <string>
#include <type_traits>

#include <pybind11/pybind11.h>

#include "statekit/python/classes/definition.hpp"
#include "statekit/python/errors.hpp"

namespace statekit::python {

/// Makes `E` an `enum.Enum`, or an `enum.Flag` if it is described as flags, and returns the class.
template <class E>
  requires std::is_enum_v<E>
py::object bind(py::handle scope, const char* name = nullptr, const char* doc = "") {
  detail::package();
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
    register_errors();
    ((detail::find_class<Bases>() ? void() : detail::bind_met<Bases>(scope)), ...);
    if (!detail::find_class<T>()) detail::bind_class<T, Bases...>(scope, chosen.c_str(), extra...);
    const detail::BoundClass* bound = detail::find_bound<T>();
    if (bound == nullptr) {
      throw py::import_error(
          detail::core::concat("cannot bind ", chosen, ": it has a py::class_ already"));
    }
    detail::package().require_layout(bound->info->cls(), detail::layout_of<T>());
    detail::package().also_name(scope, chosen.c_str(), bound->info->cls());
    return py::reinterpret_borrow<py::class_<T, Bases..., std::shared_ptr<T>>>(bound->info->cls());
  }
}

}  // namespace statekit::python
