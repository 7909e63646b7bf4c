// bind.hpp: a Python class or enum from a C++ type, with nothing written twice.
//
//   PYBIND11_MODULE(engine, m) { statekit::python::bind<Plan>(m).def("run", &Plan::run); }
#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <type_traits>

#include <pybind11/pybind11.h>

#include "statekit/python/classes/definition.hpp"
#include "statekit/python/classes/live_types.hpp"
#include "statekit/python/classes/trampolines.hpp"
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

/// An option of `bind`: reading a container field gives a view that changes it where it lies, and
/// not a frozen copy. It holds for the type, and for those in it that this call binds.
struct live_containers {};

/// Makes a class for `T` and for the enums, records and subtypes in it, and returns it for more
/// definitions. `Options` are its bases, and a trampoline if Python may override its virtual
/// methods. `extra` is `live_containers()`, and what is for `py::class_`: a docstring,
/// `py::dynamic_attr()`. If some module has bound `T` already, that class is the one, and the
/// latter have no effect. An adapted type gets no attributes and no constructor.
template <class T, class... Options, class... Extra>
  requires(!std::is_enum_v<T>)
py::class_<T, Options..., std::shared_ptr<T>> bind(py::handle scope, const char* name = nullptr,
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
    [[maybe_unused]] const std::size_t first_class = detail::package().count_bound_classes();
    (detail::bind_base<T, Options>(scope), ...);
    if (!detail::find_class<T>())
      detail::bind_class<T, Options...>(scope, chosen.c_str(), extra...);
    const detail::BoundClass* bound = detail::find_bound<T>();
    if (bound == nullptr) {
      throw py::import_error(
          detail::core::concat("cannot bind ", chosen, ": it has a py::class_ already"));
    }
    detail::package().require_layout(bound->info->cls(), detail::layout_of<T>());
    detail::package().also_name(scope, chosen.c_str(), bound->info->cls());
    (detail::bind_trampoline<T, Options>(), ...);
    if constexpr ((std::is_same_v<Extra, live_containers> || ...))
      detail::make_live<T, Options...>(first_class);
    return py::reinterpret_borrow<py::class_<T, Options..., std::shared_ptr<T>>>(
        bound->info->cls());
  }
}

/// The same under the type's own name.
template <class T, class... Options, class... Extra>
  requires(!std::is_enum_v<T>)
py::class_<T, Options..., std::shared_ptr<T>> bind(py::handle scope, live_containers live,
                                                   const Extra&... extra) {
  return python::bind<T, Options...>(scope, nullptr, live, extra...);
}

}  // namespace statekit::python

namespace pybind11::detail {

/// It says nothing to `py::class_`.
template <>
struct process_attribute<statekit::python::live_containers>
    : process_attribute_default<statekit::python::live_containers> {};

}  // namespace pybind11::detail
