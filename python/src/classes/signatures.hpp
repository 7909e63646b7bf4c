// signatures.hpp: the generated constructor's parameters, for `inspect` and for stub generators.
#pragma once

#include <span>
#include <string>

#include <pybind11/pybind11.h>

#include "objects/descriptions.hpp"
#include "statekit/python/objects/scalars.hpp"

namespace statekit::python::detail {

/// Gives the text for the docstring. `defaults` is the default instance or, if there is none, the
/// class.
inline std::string constructor_signature(py::handle cls, std::span<const Attribute> attributes,
                                         py::handle defaults) {
  py::list fields;
  for (const Attribute& field : attributes) {
    fields.append(py::make_tuple(text_object(python_name(field.name)),
                                 text_object(field.hint(true)), field.is_required,
                                 text_object(field.doc)));
  }
  return attribute<"add_constructor">(classes_module())(cls, fields, defaults).cast<std::string>();
}

/// A built-in function has no room for a `__signature__`. This subclass, which adds no member, asks
/// the package for one.
inline PyTypeObject* signed_function_type() {
  static PyTypeObject type{};
  if (type.tp_name == nullptr) {
    const py::object signature = attribute<"initialiser_signature">(classes_module());
    const py::object doc =
        attribute<"__dict__">(reinterpret_cast<PyObject*>(&PyCFunction_Type))["__doc__"];
    Py_SET_REFCNT(&type, 1);
    type.tp_name = "statekit.constructor";
    type.tp_base = &PyCFunction_Type;
    type.tp_dict =
        py::dict(py::arg("__signature__") = signature, py::arg("__doc__") = doc).release().ptr();
    if (PyType_Ready(&type) != 0) throw py::error_already_set();
  }
  return &type;
}

/// `function` is the class's `__init__`, and lives as long as the process.
inline void show_signature(py::handle cls, PyObject* function) {
  attribute<"add_initialiser">(classes_module())(cls, py::handle(function));
  if (Py_TYPE(function) == &PyCFunction_Type) Py_SET_TYPE(function, signed_function_type());
}

/// With overloads there is no one signature, and tools read the docstring instead.
inline void hide_signature(PyObject* function) {
  if (Py_TYPE(function) == signed_function_type()) Py_SET_TYPE(function, &PyCFunction_Type);
}

}  // namespace statekit::python::detail
