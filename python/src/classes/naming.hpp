// naming.hpp: the names under which bound classes are known.
#pragma once

#include <string>
#include <string_view>

#include <pybind11/pybind11.h>

#include "classes/protocols.hpp"

namespace statekit::python::detail {

/// Tells `load` that the names stand for the class, and gives a bound one its protocols.
inline void announce(py::handle cls, const core::Names& names, int version,
                     const BoundClass* bound) {
  const py::object native = bound != nullptr ? py::object(py::capsule(bound)) : py::none();
  py::list former;
  for (std::size_t at = 0; at < names.former_count; ++at)
    former.append(text_object(names.former[at]));
  attribute<"add_bound">(classes_module())(cls, text_object(names.current), former, version,
                                           native);
  if (bound != nullptr) define_protocols(bound);
}

inline void add_trampoline(const BoundClass& bound, bool had_pickling) {
  classes_of(*bound.trampoline->type).push_back(&bound);
  if (!had_pickling) define_pickling(&bound);
}

/// pybind11 knows a type by its C++ name alone, which two modules may give to different types.
inline void require_layout(py::handle cls, const std::string& layout) {
  attribute<"require_layout">(classes_module())(cls, layout);
}

/// For a type that is met: its own name, or `Name_2` and so on if the scope has used that.
inline std::string free_name(py::handle scope, std::string_view own) {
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

}  // namespace statekit::python::detail
