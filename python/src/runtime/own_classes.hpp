// own_classes.hpp: what the bindings of the package's own classes share.
#pragma once

#include <string>
#include <vector>

#include <pybind11/pybind11.h>

#include "objects/bound_objects.hpp"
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

/// The object in `self`, unless that is a frozen copy.
template <class T>
T& writable(py::handle self) {
  T& object = *static_cast<T*>(require_object(self.ptr(), *find_bound<T>()->info));
  require_writable(self.ptr());
  return object;
}

inline py::list list_of(const std::vector<std::string>& names) {
  py::list all;
  for (const std::string& name : names) all.append(field_object(name));
  return all;
}

}  // namespace statekit::python::detail
