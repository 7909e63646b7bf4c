// handles.hpp: the Python objects that hold places. Subclasses in Python have their methods.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "live/place.hpp"

namespace statekit::python::detail {

struct HandleObject {
  PyObject_HEAD;
  Place* place;
};

/// The base of views and of the handles of elements.
inline PyTypeObject* handle_type() {
  return reinterpret_cast<PyTypeObject*>(
      cached([] {
        const destructor deallocate = [](PyObject* self) {
          PyTypeObject* type = Py_TYPE(self);
          PyObject_GC_UnTrack(self);
          delete reinterpret_cast<HandleObject*>(self)->place;
          type->tp_free(self);
          Py_DECREF(type);
        };
        const traverseproc traverse = [](PyObject* self, visitproc visit, void* arg) {
          Py_VISIT(Py_TYPE(self));
          const Place* place = reinterpret_cast<HandleObject*>(self)->place;
          return place != nullptr ? place->traverse(visit, arg) : 0;
        };
        std::array slots{PyType_Slot{Py_tp_dealloc, reinterpret_cast<void*>(deallocate)},
                         PyType_Slot{Py_tp_traverse, reinterpret_cast<void*>(traverse)},
                         PyType_Slot{}};
        PyType_Spec spec{"statekit._native._Handle", sizeof(HandleObject), 0,
                         Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC |
                             Py_TPFLAGS_DISALLOW_INSTANTIATION,
                         slots.data()};
        return checked(PyType_FromSpec(&spec));
      }).ptr());
}

/// Null unless the object is a view or a handle.
inline Place* place_in(PyObject* object) {
  return PyObject_TypeCheck(object, handle_type()) != 0
             ? reinterpret_cast<HandleObject*>(object)->place
             : nullptr;
}

/// Null unless the object is the handle of a bound class's object.
inline Place* element_in(PyObject* object) {
  Place* place = place_in(object);
  return place != nullptr && place->type().role == Role::Object ? place : nullptr;
}

inline PyTypeObject* class_for(const LiveType& type) {
  static auto& classes = *new std::map<const LiveType*, py::object>();
  py::object& cls = classes[&type];
  if (!cls) {
    cls = type.role == Role::Object
              ? attribute<"element_class">(py::module_::import("statekit._elements"))(
                    static_cast<const LiveClass&>(type).bound.info->cls())
              : py::getattr(py::module_::import("statekit._live"),
                            type.role == Role::Sequence ? "LiveList"
                            : type.role == Role::Map    ? "LiveDict"
                                                        : "LiveSet");
  }
  return reinterpret_cast<PyTypeObject*>(cls.ptr());
}

/// The one handle for what `step` leads to, which is a `type`. The field must be pinned.
inline py::object handle_for(py::handle owner, Place* parent, Place::Step step, void* slot,
                             const LiveType& type) {
  PyTypeObject* cls = class_for(type);
  const Place::Places& siblings = parent != nullptr ? parent->children() : Place::roots();
  const auto existing = [&] {
    const auto known = siblings.find(step.position);
    const bool serves = known != siblings.end() && &known->second->type() == &type &&
                        known->second->owner().is(owner) && known->second->confirm_at(slot);
    return serves ? known->second->object() : py::object();
  };
  if (py::object handle = existing()) return handle;
  if (parent != nullptr && parent->depth() >= Limits().max_depth)
    throw Error(core::concat("expected at most ", Limits().max_depth, " live levels, found more"));
  py::object handle = checked(cls->tp_alloc(cls, 0));
  if (py::object other = existing()) return other;  // The collector may have run anything.
  auto* place = new Place(handle.ptr(), owner, parent, std::move(step), type);
  reinterpret_cast<HandleObject*>(handle.ptr())->place = place;
  std::vector<py::object> released;
  place->enlist(released);
  place->confirm_at(slot);
  return handle;
}

/// What reading a part of `parent` gives: a handle, a view, or else a value or a frozen copy.
template <class MakeStep>
py::object part_at(Place& parent, void* slot, const LiveType& declared, const MakeStep& make_step) {
  const Located content = declared.open(slot);
  if (content.type == nullptr) return declared.show(slot);
  Place::Step step = make_step();
  step.declared = &declared;
  return handle_for(parent.object(), &parent, std::move(step), slot, *content.type);
}

inline py::object element_at(Place& sequence, std::size_t index, void* slot) {
  return part_at(sequence, slot, sequence.sequence().element_type(),
                 [&] { return Place::Step{.position = {index}}; });
}

inline py::object element_at(Place& map, const LiveContainer::Entry& entry) {
  const LiveTable& table = map.table();
  return part_at(map, entry.element, table.element_type(), [&] {
    return Place::Step{.position = {0, table.spell_key(entry.key)},
                       .key = table.copy_key(entry.key)};
  });
}

inline std::uintptr_t number_of(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address);
}

/// `field` has a `live` type, and belongs to `object`, which is at `record`.
inline py::object member_at(Place& record, void* object, const Attribute& field) {
  void* slot = field.locate(object);
  return part_at(record, slot, *field.live(), [&] {
    return Place::Step{.position = {number_of(slot) - number_of(object)}, .field = &field};
  });
}

}  // namespace statekit::python::detail
