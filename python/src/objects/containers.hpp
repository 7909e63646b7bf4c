// containers.hpp: Python's containers, made from their finished children.
#pragma once

#include <cstddef>
#include <span>
#include <string>

#include <pybind11/pybind11.h>

#include "objects/class_table.hpp"
#include "objects/hash_flood_guard.hpp"
#include "statekit/python/objects/scalars.hpp"

namespace statekit::python::detail {

/// Adds a key to a dict or a set by `add`. One that cannot be hashed goes in in its immutable form.
template <class Add>
void add_key(const core::WalkContext& context, py::object& key, Add add) {
  if (add() == 0) [[likely]]
    return;
  if (PyErr_ExceptionMatches(PyExc_TypeError) == 0) throw py::error_already_set();
  PyErr_Clear();
  call_python(context, [&] {
    key = attribute<"as_key">(records_module())(key);
    if (add() != 0) throw py::error_already_set();
    return py::object();
  });
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_merged_key(
    const core::WalkContext& context, py::handle key) {
  throw ConversionError(ErrorDetails{
      .reason = core::concat(
          "expected keys that stay distinct in Python, found ",
          core::printable(attribute<"brief">(records_module())(key).cast<std::string>(), 60),
          " beside an equal one"),
      .path = context.path(),
      .hint = "Python takes 1, 1.0 and True for one key"});
}

/// Charges `budget` for the collisions that the keys will meet, before Python suffers them.
[[gnu::noinline]] inline void charge_collisions(const core::WalkContext& context,
                                                core::Budget& budget, bool is_dict,
                                                std::span<py::object> children) {
  const std::size_t stride = is_dict ? 2 : 1;
  bool all_text = true;  // Their hashes differ from run to run.
  for (std::size_t at = 0; all_text && at < children.size(); at += stride)
    all_text = PyUnicode_CheckExact(children[at].ptr()) || PyBytes_CheckExact(children[at].ptr());
  if (all_text) return;
  HashFloodGuard guard(context, budget, is_dict);
  for (std::size_t at = 0; at < children.size(); at += stride) {
    py::object& key = children[at];
    Py_hash_t hash = -1;
    add_key(context, key, [&] { return (hash = PyObject_Hash(key.ptr())) == -1 ? -1 : 0; });
    guard.add(key.ptr(), hash);
  }
}

/// A list or a tuple. The children are left null.
inline py::object make_sequence(Kind kind, std::span<py::object> children) {
  const auto count = static_cast<Py_ssize_t>(children.size());
  py::object sequence = checked(kind == Kind::List ? PyList_New(count) : PyTuple_New(count));
  PyObject** to = PySequence_Fast_ITEMS(sequence.ptr());
  for (py::object& child : children) *to++ = child.release().ptr();
  return sequence;
}

/// A slice, a set, or a dict, whose children are its keys and values in turn.
[[gnu::noinline]] inline py::object make_container(const core::WalkContext& context, Kind kind,
                                                   std::span<py::object> children,
                                                   core::Budget& collision_budget) {
  if (kind == Kind::Slice)
    return checked(PySlice_New(children[0].ptr(), children[1].ptr(), children[2].ptr()));
  const bool is_dict = kind == Kind::Dict;
  if (children.size() > HashFloodGuard::most_unguarded)
    charge_collisions(context, collision_budget, is_dict, children);
  py::object table = checked(is_dict ? PyDict_New() : PySet_New(nullptr));
  Py_ssize_t size = 0;
  for (std::size_t at = 0; at < children.size(); at += is_dict ? 2 : 1) {
    py::object& key = children[at];
    add_key(context, key, [&] {
      return is_dict ? PyDict_SetItem(table.ptr(), key.ptr(), children[at + 1].ptr())
                     : PySet_Add(table.ptr(), key.ptr());
    });
    if ((is_dict ? PyDict_GET_SIZE(table.ptr()) : PySet_GET_SIZE(table.ptr())) != ++size)
      refuse_merged_key(context, key);
  }
  return table;
}

[[gnu::noinline]] inline py::object frozen_container(Kind kind, py::object container) {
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
