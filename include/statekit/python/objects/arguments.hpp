// arguments.hpp: Python objects as a source for the converter table and for Signature.
#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <pybind11/pybind11.h>

#include "statekit/convert/signature.hpp"
#include "statekit/python/objects/forms.hpp"

namespace statekit::python::detail {

struct PythonArguments {
  using Argument = py::handle;

  /// A named tuple counts as a tuple. Of the other kinds, only those that an `ArgType` asks for by
  /// name are told apart from Opaque.
  static Kind kind(py::handle argument) {
    keep_gil_on();
    const Form form = builtin_form(argument.ptr());
    return form != Form::Other ? static_cast<Kind>(form) : package().kind_of_argument(argument);
  }

  static Value value(py::handle argument) {
    PyObject* object = argument.ptr();
    py::object storage;
    switch (builtin_form(object)) {
      case Form::Bool:
        return object == Py_True;
      case Form::Int:
        return core::ValueAccess::integer(integer_of(object, storage));
      case Form::Float:
        return PyFloat_AS_DOUBLE(object);
      case Form::None:
        return {};
      case Form::Str:
        if (const std::string_view text = utf8_of(object); text.data() != nullptr)
          return core::ValueAccess::text(Kind::Str, text);
        [[fallthrough]];
      default:
        return package().value_of_argument(argument, kind(argument));
    }
  }

  static std::optional<Value> dtype(py::handle argument) {
    return package().dtype_of_argument(argument);
  }

  static std::size_t size(py::handle sequence) {
    keep_gil_on();
    if (is_builtin(sequence)) return static_cast<std::size_t>(Py_SIZE(sequence.ptr()));
    const Value* wrapped = package().value_in(sequence.ptr());
    return wrapped != nullptr ? wrapped->size() : py::len(sequence);
  }

  /// It is held, since converting it may run code that changes a list.
  static py::object element(py::handle sequence, std::size_t index) {
    if (!is_builtin(sequence)) {
      const Value* wrapped = package().value_in(sequence.ptr());
      if (wrapped != nullptr) return package().wrap_converted(nullptr, wrapped->at(index));
      return checked(PySequence_GetItem(sequence.ptr(), static_cast<Py_ssize_t>(index)));
    }
    return py::reinterpret_borrow<py::object>(
        PySequence_Fast_GET_ITEM(sequence.ptr(), static_cast<Py_ssize_t>(index)));
  }

  template <class Visitor>
  static void for_each_keyword(py::handle keywords, const Visitor& visit) {
    if (!keywords || keywords.is_none()) return;
    keep_gil_on();
    if (!PyDict_Check(keywords.ptr())) {
      throw ConversionError("expected a dict of keywords, found " + type_name_of(keywords.ptr()));
    }
    for (const auto [key, item] : py::reinterpret_borrow<py::dict>(keywords)) {
      const auto name = py::reinterpret_borrow<py::object>(key);
      if (!PyUnicode_Check(name.ptr())) {
        throw ConversionError("expected a str as a keyword, found " + type_name_of(name.ptr()));
      }
      visit(utf8_of(name.ptr()), py::reinterpret_borrow<py::object>(item));
    }
  }

  [[gnu::cold]] static std::string describe(py::handle argument) {
    try {
      const Value converted = value(argument);
      return converted.kind() == Kind::Opaque ? type_name_of(argument.ptr())
                                              : core::ArgumentSource<Value>::describe(converted);
    } catch (const ConversionError&) {
      return type_name_of(argument.ptr());
    }
  }

 private:
  static bool is_builtin(py::handle sequence) {
    return PyTuple_Check(sequence.ptr()) || PyList_Check(sequence.ptr());
  }
};

}  // namespace statekit::python::detail

template <std::derived_from<pybind11::handle> Object>
struct statekit::detail::ArgumentSource<Object> : statekit::python::detail::PythonArguments {};
