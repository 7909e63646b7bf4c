// variable.hpp: `statekit.Variable`.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include <pybind11/pybind11.h>

#include "objects/conversion.hpp"
#include "runtime/own_classes.hpp"

namespace statekit::python::detail {

using VariableClass = py::class_<Variable, std::shared_ptr<Variable>>;

/// Whether the content is stored as this kind, which is none of a container.
inline bool holds_kind(const Variable& variable, Kind kind) {
  const auto content = core::extension<Variable>::content(variable);
  if (!content) return false;
  if (content->untyped) return content->untyped->value().kind() == kind;
  return core::includes(content->type->kinds, kind) && content->state().kind() == kind;
}

template <class T>
void define_accessors(VariableClass& cls, const std::string& word, Kind kind) {
  const auto set = [kind](py::handle self, py::handle object) {
    const Value value = value_of(object);
    writable<Variable>(self).set(value.kind() == kind ? value : Value(value.as<T>()));
  };
  const auto get = [kind](const Variable& self) {
    return holds_kind(self, kind) ? get_object(self) : field_object(self.as<T>());
  };
  cls.def(("is_" + word).c_str(), [kind](const Variable& self) { return holds_kind(self, kind); },
          "Whether the content is of this kind, whichever language set it.")
      .def(("set_" + word).c_str(), set, py::arg("value"),
           "Replaces the content with a value that fits this kind.")
      .def(("get_" + word).c_str(), get, "The content, which must fit this kind.");
}

inline void define_variable(py::module_& module) {
  VariableClass cls =
      bind_own<Variable>(module, "Variable", "A slot for one value of any Python or C++ type.");
  const auto make = [](py::handle value) {
    auto variable = std::make_shared<Variable>();
    set_object(*variable, value);
    return variable;
  };
  cls.def(py::init<>(), "An empty variable.")
      .def(py::init(make), py::arg("value"), "A variable that is set to the value.")
      .def("get", &get_object,
           "The content. A change to it changes the variable, except that one which C++ holds as a "
           "type that is not bound comes as a frozen copy. NotFoundError if empty.")
      .def(
          "set",
          [](py::handle self, py::handle value) { set_object(writable<Variable>(self), value); },
          py::arg("value"),
          "Replaces the content. Containers and records are copied; arrays, bound objects and "
          "objects that have no stored form are shared.")
      .def("empty", &Variable::empty, "Whether it holds nothing, not even None.")
      .def(
          "clear", [](py::handle self) { writable<Variable>(self).clear(); }, "Drops the content.");
  define_accessors<bool>(cls, "bool", Kind::Bool);
  define_accessors<std::int64_t>(cls, "int", Kind::Int);
  define_accessors<double>(cls, "float", Kind::Float);
  define_accessors<std::string>(cls, "string", Kind::Str);
  define_accessors<Tensor>(cls, "tensor", Kind::Tensor);
}

}  // namespace statekit::python::detail
