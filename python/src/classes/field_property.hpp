// field_property.hpp: the `property` through which Python reaches a bound record's field.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include <pybind11/pybind11.h>

#include "classes/raw_function.hpp"
#include "live/fields.hpp"
#include "objects/bound_objects.hpp"

namespace statekit::python::detail {

inline std::string qualified_name(py::handle cls) {
  return core::concat(attribute<"__module__">(cls).cast<std::string>(), ".",
                      attribute<"__qualname__">(cls).cast<std::string>());
}

inline PyObject* get_attribute(const Attribute& field, PyObject* instance) {
  return guarded(
      [&] {
        void* object = field.owner->address_in(instance);
        if (object == nullptr) [[unlikely]]
          return get_through_handle(field, instance);
        if (field.live != nullptr) [[unlikely]] {
          if (py::object view = view_of_field(field, instance, object)) return view;
        }
        return py::reinterpret_steal<py::object>(field.get(object, instance));
      },
      field.owner);
}

inline int set_attribute(const Attribute& field, PyObject* instance, PyObject* value) {
  return guarded(
      [&] {
        void* object = field.owner->address_in(instance);
        if (object == nullptr) [[unlikely]]
          return assign_live(field, instance, &require_element(instance, field), value), 0;
        require_writable(instance);
        if (field.live != nullptr) {
          assign_live(field, instance, nullptr, value);
        } else if (field.validate != nullptr || !field.set_fast(object, value)) {
          assign_field(field, instance, value);
        }
        return 0;
      },
      field.owner);
}

/// A subclass of `property`, so that tools know it, which reaches the field without calling `fget`
/// or `fset`. Those that `getter` and `setter` derive from one have no field, and do call them.
class FieldProperty {
 public:
  static void define(const Attribute& field) {
    const std::string class_hint = qualified_name(field.owner->cls());
    const py::object getter = raw_function(
        "", core::concat("(self: ", class_hint, ") -> ", field.hint(false)), &call_getter, &field);
    const py::object setter = raw_function(
        "", core::concat("(self: ", class_hint, ", value: ", field.hint(true), ") -> None"),
        &call_setter, &field);
    const py::object made =
        Callable(python_type())(getter, setter, py::none(), text_object(field.doc));
    field_in(made.ptr()) = &field;
    py::setattr(field.owner->cls(), python_name(field.name).c_str(), made);
  }

 private:
  static const Attribute*& field_in(PyObject* self) {
    return *reinterpret_cast<const Attribute**>(reinterpret_cast<char*>(self) +
                                                PyProperty_Type.tp_basicsize);
  }

  static PyObject* get(PyObject* self, PyObject* instance, PyObject* cls) {
    if (instance == nullptr || instance == Py_None || field_in(self) == nullptr)
      return PyProperty_Type.tp_descr_get(self, instance, cls);
    return get_attribute(*field_in(self), instance);
  }

  static int set(PyObject* self, PyObject* instance, PyObject* value) {
    if (value == nullptr || field_in(self) == nullptr)
      return PyProperty_Type.tp_descr_set(self, instance, value);
    return set_attribute(*field_in(self), instance, value);
  }

  static PyObject* call_getter(PyObject* closure, PyObject* const* arguments, Py_ssize_t count) {
    if (count != 1) return PyErr_Format(PyExc_TypeError, "expected an object");
    return get_attribute(*static_cast<const Attribute*>(context_of(closure)), arguments[0]);
  }

  static PyObject* call_setter(PyObject* closure, PyObject* const* arguments, Py_ssize_t count) {
    if (count != 2) return PyErr_Format(PyExc_TypeError, "expected an object and a value");
    const auto& field = *static_cast<const Attribute*>(context_of(closure));
    return set_attribute(field, arguments[0], arguments[1]) == 0 ? Py_NewRef(Py_None) : nullptr;
  }

  static py::object python_type() {
    return py::reinterpret_borrow<py::object>(cached([] {
      std::array slots{PyType_Slot{Py_tp_base, &PyProperty_Type},
                       PyType_Slot{Py_tp_descr_get, reinterpret_cast<void*>(&get)},
                       PyType_Slot{Py_tp_descr_set, reinterpret_cast<void*>(&set)}, PyType_Slot{}};
      const auto size = static_cast<int>(PyProperty_Type.tp_basicsize) + int{sizeof(void*)};
      PyType_Spec spec{"statekit.field", size, 0, Py_TPFLAGS_DEFAULT, slots.data()};
      py::object type = checked(PyType_FromSpec(&spec));
      // A subclass's own `__doc__` would hide the slot for an instance's, which 3.12 assigns to.
      type.attr("__doc__") = attribute<"__dict__">(attribute<"__base__">(type))["__doc__"];
      return type;
    }));
  }
};

}  // namespace statekit::python::detail
