// containers.hpp: Python's containers, made from their finished children.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/core/hash_index.hpp"
#include "statekit/python/classes.hpp"
#include "statekit/python/scalars.hpp"

namespace statekit::python::detail {

/// The module of `Record`, `EnumMember` and the frozen containers.
inline py::handle records_module() {
  return cached([] { return py::module_::import("statekit._records"); });
}

/// Gives one str for keys that recur, which saves making and hashing each.
class KeyCache {
 public:
  py::object get(std::string_view text) {
    if (!strings_) {
      // A small message is not worth the table.
      if (++seen_ < 16) return text_object(text);
      strings_ = std::make_unique<std::array<py::object, size>>();
    }
    py::object& known = (*strings_)[core::hash_text(text, core::golden_ratio) % size];
    if (!known || utf8_of(known.ptr()) != text) known = text_object(text);
    return known;
  }

 private:
  static constexpr std::size_t size = 256;

  std::size_t seen_ = 0;
  std::unique_ptr<std::array<py::object, size>> strings_;
};

/// Adds a key to a dict or a set by `add`. One that cannot be hashed goes in in its immutable form.
template <class Add>
void add_key(const core::Trail& trail, py::object& key, Add add) {
  if (add() == 0) [[likely]]
    return;
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw py::error_already_set();
  PyErr_Clear();
  call_python(trail, [&] {
    key = attribute<"as_key">(records_module())(key);
    if (add() != 0) throw py::error_already_set();
    return py::object();
  });
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_merged_key(const core::Trail& trail,
                                                                     py::handle key) {
  throw ConversionError(
      ErrorDetails{.reason = core::concat("expected keys that stay distinct in Python, found ",
                                          core::printable(py::repr(key).cast<std::string>(), 60),
                                          " beside an equal one"),
                   .path = trail.path(),
                   .hint = "Python takes 1, 1.0 and True for one key"});
}

/// A dict's children are its keys and values in turn. They may be left null.
inline py::object make_container(const core::Trail& trail, Kind kind,
                                 std::span<py::object> children) {
  const auto count = static_cast<Py_ssize_t>(children.size());
  if (kind == Kind::List || kind == Kind::Tuple) {
    py::object sequence = checked(kind == Kind::List ? PyList_New(count) : PyTuple_New(count));
    PyObject** to = PySequence_Fast_ITEMS(sequence.ptr());
    for (py::object& child : children) *to++ = child.release().ptr();
    return sequence;
  }
  if (kind == Kind::Slice)
    return checked(PySlice_New(children[0].ptr(), children[1].ptr(), children[2].ptr()));
  const bool is_dict = kind == Kind::Dict;
  py::object table = checked(is_dict ? PyDict_New() : PySet_New(nullptr));
  Py_ssize_t size = 0;
  for (std::size_t at = 0; at < children.size(); at += is_dict ? 2 : 1) {
    py::object& key = children[at];
    add_key(trail, key, [&] {
      return is_dict ? PyDict_SetItem(table.ptr(), key.ptr(), children[at + 1].ptr())
                     : PySet_Add(table.ptr(), key.ptr());
    });
    if ((is_dict ? PyDict_GET_SIZE(table.ptr()) : PySet_GET_SIZE(table.ptr())) != ++size)
      refuse_merged_key(trail, key);
  }
  return table;
}

inline py::object frozen_container(Kind kind, py::object container) {
  switch (kind) {
    case Kind::List:
      return attribute<"FrozenList">(records_module())(container);
    case Kind::Dict:
      return attribute<"FrozenDict">(records_module())(container);
    case Kind::Set:
      return attribute<"FrozenSet">(records_module())(container);
    default:
      return container;
  }
}

}  // namespace statekit::python::detail
