// functions.hpp: what `statekit._live` builds its classes on.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include <pybind11/pybind11.h>

#include "errors.hpp"
#include "live/calls.hpp"
#include "live/sequences.hpp"
#include "live/tables.hpp"
#include "statekit/python/tensor_casters.hpp"

namespace statekit::python::detail {

template <Role... Roles>
Place& require_place(py::handle object) {
  Place* place = place_in(object.ptr());
  if (place == nullptr || ((place->type().role != Roles) && ...))
    throw py::type_error("expected another kind of live view, found " + type_name_of(object.ptr()));
  return *place;
}

inline constexpr auto require_sequence = &require_place<Role::Sequence>;
inline constexpr auto require_table = &require_place<Role::Map, Role::Set>;
inline constexpr auto require_container = &require_place<Role::Sequence, Role::Map, Role::Set>;

inline Py_ssize_t count_of(py::handle view) {
  Place& place = require_container(view);
  if (place.last()) return PyObject_Length(place.last().ptr());
  const auto& type = static_cast<const LiveContainer&>(place.type());
  return static_cast<Py_ssize_t>(type.count(place.find().address));
}

inline py::object item_of(py::handle view, py::handle key) {
  Place& place = require_place<Role::Sequence, Role::Map>(view);
  if (place.last()) return place.last()[key];
  if (place.type().role == Role::Map) return table_item(place, key);
  if (PySlice_Check(key.ptr())) return attribute<"_slice">(view)(key);
  const Py_ssize_t index = PyNumber_AsSsize_t(key.ptr(), PyExc_IndexError);
  if (index == -1 && PyErr_Occurred() != nullptr) throw py::error_already_set();
  return sequence_item(place, index);
}

/// All its keys, or all its elements, in one pass.
inline py::list contents_of(py::handle view, bool are_keys) {
  Place& place = require_container(view);
  const bool is_map = place.type().role == Role::Map;
  if (const py::handle last = place.last())
    return checked(is_map && !are_keys ? PyDict_Values(last.ptr()) : PySequence_List(last.ptr()));
  const Place::Found found = place.find();
  const core::WalkInPlace pinned = pin(found);
  py::list all;
  for (const auto& entry : static_cast<const LiveContainer&>(place.type()).entries(found.address)) {
    if (entry.key == nullptr) {
      all.append(element_at(place, all.size(), entry.element));
    } else {
      all.append(is_map && !are_keys ? element_at(place, entry)
                                     : place.table().show_key(entry.key));
    }
  }
  return all;
}

/// The base of the views, whose length and items are read without a call of Python code.
inline py::object make_view_type() {
  const lenfunc length = [](PyObject* self) { return guarded([&] { return count_of(self); }); };
  const binaryfunc item = [](PyObject* self, PyObject* key) {
    return guarded([&] { return item_of(self, key); });
  };
  std::array slots{PyType_Slot{Py_tp_base, handle_type()},
                   PyType_Slot{Py_mp_length, reinterpret_cast<void*>(length)},
                   PyType_Slot{Py_mp_subscript, reinterpret_cast<void*>(item)}, PyType_Slot{}};
  PyType_Spec spec{"statekit._native._View", 0, 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE,
                   slots.data()};
  return checked(PyType_FromSpec(&spec));
}

inline void define_live_functions(py::module_& module) {
  module.attr("_Handle") = py::handle(reinterpret_cast<PyObject*>(handle_type()));
  module.attr("_View") = make_view_type();
  module.def("_is_frozen", [](py::handle object) {
    return find_bound(py::type::handle_of(object)) != nullptr && Frozen::is_on(object.ptr());
  });
  module.def("_live_copy", [](py::handle handle) {
    return copy_at(require_place<Role::Object, Role::Sequence, Role::Map, Role::Set>(handle));
  });
  module.def("_live_call", &call_with_instances);
  module.def("_live_contents", &contents_of);
  module.def("_live_pop", [](py::handle view, py::handle key) {
    Place& place = require_container(view);
    return place.type().role == Role::Sequence ? remove_from_sequence(place, key.cast<Py_ssize_t>())
                                               : remove_from_table(place, key);
  });

  module.def("_live_iterator", [](py::handle view) {
    const bool by_index =
        require_sequence(view).sequence().layout() != LiveSequence::Layout::Linked;
    return checked(by_index ? PySeqIter_New(view.ptr())
                            : PyObject_GetIter(contents_of(view, false).ptr()));
  });
  module.def("_live_numbers", [](py::handle view) {
    Place& place = require_sequence(view);
    return place.last() ? Tensor() : place.sequence().numbers(place.find().address);
  });
  module.def("_live_set", [](py::handle view, Py_ssize_t index, py::handle value) {
    set_sequence_item(require_sequence(view), index, value);
  });
  module.def("_live_insert", [](py::handle view, Py_ssize_t index, py::handle value, bool many) {
    insert_in_sequence(require_sequence(view), index, value, many);
  });
  module.def("_live_rearrange", [](py::handle view, std::size_t count, const py::list& order,
                                   const py::list& splices) {
    rearrange_sequence(require_sequence(view), count, order, splices);
  });

  module.def("_live_contains", [](py::handle view, py::handle key) {
    Place& place = require_table(view);
    return place.last() ? place.last().contains(key) : table_contains(place, key);
  });
  module.def("_live_outer_key", [](py::handle view, bool is_last) {
    return outer_key_in(require_table(view), is_last);
  });
  module.def("_live_item",
             [](py::handle view, py::handle key) { return table_item(require_table(view), key); });
  module.def("_live_update", [](py::handle view, const py::list& removed, const py::list& pairs) {
    update_table(require_table(view), removed, pairs);
  });
}

}  // namespace statekit::python::detail
