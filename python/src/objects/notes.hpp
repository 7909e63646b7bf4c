// notes.hpp: what a Python object has besides the value that it is stored as.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include <pybind11/pybind11.h>

#include "objects/descriptions.hpp"
#include "objects/met_objects.hpp"
#include "objects/walk_options.hpp"
#include "statekit/core/walk/context.hpp"
#include "statekit/python/cpython/imports.hpp"
#include "statekit/value/value.hpp"

namespace statekit::python::detail {

/// The parts of a note: see value/walk/note.hpp.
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

/// Empty if the attribute can be stored. `Trial` is the walker into a `ValueBuilder`.
template <class Trial>
std::string why_unstorable(const core::WalkContext& context, const Limits& limits, MetObjects& met,
                           py::handle name, const py::object& attribute) {
  constexpr std::size_t levels_of_note = 2;
  const std::size_t room = context.max_depth() - context.depth();
  if (room < levels_of_note) return core::too_deep(context.max_depth()).reason;
  core::WalkContext trial(core::Activity::Encoding, room - levels_of_note);
  core::ValueBuilder builder(trial);
  const WalkOptions options{.limits = limits, .notes = false, .shares_text = true};
  Trial emitter(builder, options, &met);
  try {
    if (!PyUnicode_Check(name.ptr())) trial.fail("expected a str as its name");
    emitter.walk(name);
    emitter.walk(attribute);
    return {};
  } catch (const Error& error) {
    return error.details().reason;
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_Exception) || error.matches(PyExc_MemoryError)) throw;
    return "reading it raised " + type_name_of(error.value().ptr());
  }
}

/// An attribute outside the fields never makes a save fail, so each is tried on its own first.
template <class Trial>
[[gnu::noinline]] void leave_out_unstorable(const py::dict& attributes, Form form,
                                            const core::WalkContext& context, const Limits& limits,
                                            MetObjects& met) {
  for (const py::handle name : py::list(attributes)) {
    const std::string why =
        can_have_note(form) ? why_unstorable<Trial>(context, limits, met, name, attributes[name])
                            : "only dicts and records keep any";
    if (why.empty()) continue;
    context.lose(core::concat("the attribute is left out (", why, ")"),
                 name_python_key(name.ptr(), 0));
    attributes.attr("pop")(name);
  }
}

}  // namespace statekit::python::detail
