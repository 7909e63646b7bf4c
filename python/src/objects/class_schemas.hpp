// class_schemas.hpp: how a Python class nests, so that dotted keys fill it as they do a struct.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include <pybind11/pybind11.h>

#include "objects/class_table.hpp"
#include "statekit/value/tree/key_schema.hpp"

namespace statekit::python::detail {

class ClassSchemas {
 public:
  /// The result lasts as long as this object.
  const core::KeySchema& of(py::handle annotation) {
    const py::object entry = attribute<"entry_in">(classes_module())(annotation);
    if (entry.is_none()) return core::leaf_schema();
    const auto [known, is_new] = classes_.try_emplace(attribute<"cls">(entry).ptr(), entry);
    auto& [cls, parts, schema] = known->second;
    if (cls.bound != nullptr) return cls.bound->key_schema();
    if (!is_new || cls.form != Form::Fields) return schema;
    for (const py::handle hint : attribute<"hints">(entry)) {
      const bool flat = attribute<"is_flat_dict">(classes_module())(hint).cast<bool>();
      parts.emplace_back(flat ? core::key_schema_of<std::map<std::string, Value>>() : of(hint));
    }
    schema = {core::KeySchema::Form::Record, parts, &cls.info};
    return schema;
  }

 private:
  struct Described {
    explicit Described(const py::object& entry) : cls(entry) {}

    PythonClass cls;
    std::vector<core::KeySchema::Part> parts;
    core::KeySchema schema;
  };

  std::map<PyObject*, Described> classes_;
};

}  // namespace statekit::python::detail
