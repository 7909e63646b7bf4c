// scope.hpp: `statekit.Scope`.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "classes/protocols.hpp"
#include "runtime/own_classes.hpp"

namespace statekit::python::detail {

using ScopeClass = py::class_<Scope, std::shared_ptr<Scope>>;

/// Defines a method that changes the scope.
template <class Result, class... Arguments, class... Extra>
void define_edit(ScopeClass& cls, const char* name, Result (Scope::*edit)(Arguments...),
                 const Extra&... extra) {
  const auto call = [edit](py::handle self, Arguments... arguments) {
    return (writable<Scope>(self).*edit)(std::move(arguments)...);
  };
  cls.def(name, call, extra...);
}

inline void define_scope_edits(ScopeClass& cls) {
  const py::arg name("name");
  define_edit(cls, "create_var", &Scope::create_var, name,
              "The variable that get_var finds, or else a new, empty, local one.");
  define_edit(cls, "create_local_var", &Scope::create_local_var, name,
              "The local variable of this name, or else a new one, which shadows an ancestor's.");
  define_edit(cls, "create_temp_var", &Scope::create_temp_var,
              "A name that is made up, and a new local variable that has it.");
  define_edit(cls, "erase", py::overload_cast<std::string_view>(&Scope::erase), name,
              "Removes a local variable. False if there was none.");
  define_edit(cls, "erase", py::overload_cast<const std::vector<std::string>&>(&Scope::erase),
              py::arg("names"), "Removes local variables, and gives their number.");
  define_edit(cls, "erase_except", &Scope::erase_except, py::arg("variables"),
              "Removes all local variables but these, and gives the number removed.");
  define_edit(cls, "rename", py::overload_cast<std::string_view, std::string_view>(&Scope::rename),
              name, py::arg("new_name"), "Renames a local variable. The new name must be free.");
  define_edit(cls, "rename", py::overload_cast<std::string_view>(&Scope::rename), name,
              "Renames a local variable to a name that is made up, and gives that name.");
}

inline void define_scope(py::module_& module) {
  ScopeClass cls =
      bind_own<Scope>(module, "Scope",
                      "Named variables, with a parent in which lookups continue. A child "
                      "keeps its parent alive. It is thread-safe.");
  const py::arg name("name");
  const auto copy = [](py::handle self) {
    const auto& scope = self.cast<const Scope&>();
    const BoundClass& bound = *find_bound<Scope>();
    py::object made = instance_like(self.ptr(), *bound.info, std::make_shared<Scope>());
    core::extension<Scope>::share(scope, writable<Scope>(made));
    set_python_state(made, python_state(bound, self));
    return made;
  };
  cls.attr("__copy__") = py::cpp_function(copy, py::name("__copy__"), py::is_method(cls),
                                          "A scope with the very same variables and parent.");
  cls.def(py::init<std::shared_ptr<Scope>>(), py::arg("parent") = py::none(),
          "A child of the parent, or a root.")
      .def_property_readonly("parent", &Scope::parent, "The parent; None for a root.")
      .def("root", &Scope::root, "The top ancestor, or this scope.")
      .def("new_scope", &Scope::new_scope, "A child, which lives for as long as it is held.")
      .def("get_var", &Scope::get_var, name,
           "The nearest variable of this name, here or in an ancestor; None if there is none.")
      .def("get_local_var", &Scope::get_local_var, name,
           "The local variable of this name, or None.")
      .def("has_var", &Scope::has_var, name, "Whether get_var finds the name.")
      .def("find_scope", py::overload_cast<std::string_view>(&Scope::find_scope, py::const_), name,
           "The nearest scope, this one included, that has the name; None if none has.")
      .def("find_scope", py::overload_cast<const Variable*>(&Scope::find_scope, py::const_),
           py::arg("variable"), "The same for a variable.")
      .def("size", &Scope::size, "The number of local variables.")
      .def("local_vars", &Scope::local_vars, py::arg("prefix") = "",
           "The local variables whose names start with the prefix, sorted by name.")
      .def(
          "local_var_names",
          [](const Scope& self, std::string_view prefix) {
            return list_of(self.local_var_names(prefix));
          },
          py::arg("prefix") = "", "The local names that start with the prefix, sorted.");
  define_scope_edits(cls);
  cls.attr("var") = cls.attr("__dict__")["create_local_var"];
  cls.attr("find_var") = cls.attr("__dict__")["get_var"];
}

}  // namespace statekit::python::detail
