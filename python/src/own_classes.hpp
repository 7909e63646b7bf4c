// own_classes.hpp: binds the classes that the package itself brings.
#pragma once

#include <string>

#include <pybind11/pybind11.h>

#include "statekit/python/bind.hpp"

namespace statekit::python::detail {

/// Every program has these classes, and may have a `Variable` or a `Scope` of its own as well. So a
/// stored record of that name stands for this class only if it has no other fields.
template <class T, class... Extra>
auto bind_own(py::module_& module, const char* name, const Extra&... extra) {
  auto cls = bind<T>(module, name, extra...);
  auto* bound = const_cast<BoundClass*>(find_bound<T>());  // NOLINT(*-const-cast): just made.
  const Value sample = to_value(T());
  for (const auto& [field, content] : sample.items())
    bound->only_fields.push_back(field.template as<std::string>());
  return cls;
}

}  // namespace statekit::python::detail
