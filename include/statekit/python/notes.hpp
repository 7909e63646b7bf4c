// notes.hpp: what a Python object has besides the value that it is stored as.
#pragma once

#include <optional>
#include <string_view>

#include <pybind11/pybind11.h>

#include "statekit/core/trail.hpp"
#include "statekit/python/forms.hpp"
#include "statekit/python/imports.hpp"

namespace statekit::python::detail {

/// The parts of a note: see value/note.hpp.
struct Note {
  py::dict facts;       ///< All but the attributes.
  py::dict attributes;  ///< A copy.

  [[nodiscard]] bool empty() const { return facts.empty() && attributes.empty(); }
};

/// Whether the `__dict__` of `object` has no names but its first `fields`, in their order.
inline bool has_only_fields(PyObject* object, const py::tuple& fields) {
  const py::object own = checked(PyObject_GenericGetDict(object, nullptr));
  PyObject* name = nullptr;
  Py_ssize_t index = 0;
  for (Py_ssize_t position = 0; PyDict_Next(own.ptr(), &position, &name, nullptr) != 0; ++index) {
    if (index == PyTuple_GET_SIZE(fields.ptr()) || name != PyTuple_GET_ITEM(fields.ptr(), index))
      return false;
  }
  return true;
}

/// Most objects have no note, which is told without running Python code where that is possible.
[[gnu::noinline]] inline std::optional<Note> note_on(PyObject* object,
                                                     const Description& description) {
  if (description.note.is_none() ||
      (description.notes_only_dict && has_only_fields(object, description.fields)))
    return std::nullopt;
  const py::object parts = Callable(description.note)(py::handle(object));
  if (parts.is_none()) return std::nullopt;
  return Note{py::tuple(parts)[0], py::tuple(parts)[1]};
}

/// Whether an object of this form is stored as a dict, a record or an enum member.
constexpr bool can_have_note(Form form) {
  return form == Form::Dict || form == Form::Enum || form == Form::Fields || form == Form::Open;
}

[[gnu::cold]] inline void lose_attribute(const core::Trail& trail, py::handle name,
                                         std::string_view why) {
  trail.lose(core::concat("the attribute is left out (", why, ")"), name_python_key(name.ptr(), 0));
}

/// Reports keys that differ here, and that are one key where their enum is not known.
[[gnu::noinline]] inline void report_clashing_keys(const core::Trail& trail, py::handle keys) {
  if (trail.losses() != nullptr &&
      py::bool_(attribute<"has_clashing_keys">(classes_module())(keys))) {
    trail.lose(
        "an enum member's name is a key too, so this loads only where the enum is registered");
  }
}

}  // namespace statekit::python::detail
