// class_schemas.hpp: how a Python class nests, so that dotted keys can fill it as they fill a struct.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include <pybind11/pybind11.h>

#include "statekit/python/objects/class_table.hpp"
#include "statekit/value/tree/key_schema.hpp"

namespace statekit::python::detail {

class ClassOutlines {
 public:
  /// The result lasts as long as this object.
  const core::Outline& of(py::handle annotation) {
    const py::object entry = attribute<"entry_in">(classes_module())(annotation);
    if (entry.is_none()) return core::leaf_outline();
    const auto [known, is_new] = classes_.try_emplace(attribute<"cls">(entry).ptr(), entry);
    auto& [cls, parts, outline] = known->second;
    if (cls.bound != nullptr) return cls.bound->outline();
    if (!is_new || cls.form != Form::Fields) return outline;
    for (const py::handle hint : attribute<"hints">(entry)) {
      const bool flat = attribute<"is_flat_dict">(classes_module())(hint).cast<bool>();
      parts.emplace_back(flat ? core::outline_of<std::map<std::string, Value>>() : of(hint));
    }
    outline = {core::Outline::Form::Record, parts, &cls.info};
    return outline;
  }

 private:
  struct Outlined {
    explicit Outlined(const py::object& entry) : cls(entry) {}

    PythonClass cls;
    std::vector<core::Outline::Part> parts;
    core::Outline outline;
  };

  std::map<PyObject*, Outlined> classes_;
};

}  // namespace statekit::python::detail
