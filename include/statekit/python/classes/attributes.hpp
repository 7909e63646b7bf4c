// attributes.hpp: a bound record's fields as attributes. A write takes effect or raises.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <pybind11/pybind11.h>

#include "classes/raw_function.hpp"
#include "statekit/python/classes/field_objects.hpp"
#include "statekit/python/classes/object_source.hpp"
#include "statekit/python/errors.hpp"

namespace statekit::python::detail {

/// The instance for a direct member, which keeps its parent alive and is frozen if that is.
[[gnu::noinline]] inline py::object member_instance(void* member, const InstanceAccess& info,
                                                    PyObject* parent) {
  py::object instance =
      info.instance_for({keep_alive(py::reinterpret_borrow<py::object>(parent)), member});
  if (Frozen::is_on(parent)) Frozen::put_on(instance.ptr());
  return instance;
}

template <class T, std::size_t Index>
PyObject* get_field(void* address, PyObject* instance) {
  using Field = core::Field<T, Index>;
  using Content = core::field_t<T, Index>;
  T& object = *static_cast<T*>(address);
  if constexpr (Field::direct && Bindable<Content>) {
    if (const BoundClass* bound = find_bound<Content>()) {
      return member_instance(std::addressof(Field::get(object)), *bound->info, instance)
          .release()
          .ptr();
    }
  }
  return field_object(Field::get(std::as_const(object))).release().ptr();
}

/// The short way to set a field to an object that plainly fits. False if it is not one.
template <class T, std::size_t Index>
inline bool set_fast([[maybe_unused]] void* object, [[maybe_unused]] PyObject* value) {
  using Field = core::Field<T, Index>;
  if constexpr (Field::direct && FastValue<core::field_t<T, Index>>) {
    return read_fast(value, Field::get(*static_cast<T*>(object)));
  } else {
    return false;
  }
}

/// Whether the field is a base's, whose `validate` has a say in it too.
template <class T, std::size_t Index, class Base = typename core::Field<T, Index>::Owner>
concept ValidatedByBase =
    !std::is_same_v<Base, T> && core::HasOne<T, Base> && core::Validated<Base>;

template <class T, std::size_t Index>
concept ValidatedField = core::Validated<T> || ValidatedByBase<T, Index>;

/// Replaces the field whole or not at all, and puts the old value back if `validate` objects.
template <class T, std::size_t Index>
void set_field(ObjectSource& source, core::PathFrame& frame, void* address) {
  T& object = *static_cast<T*>(address);
  using Field = core::Field<T, Index>;
  using Content = core::field_t<T, Index>;
  const auto replace = [&](Content& content) {
    if constexpr (Field::direct) {
      std::swap(Field::get(object), content);
    } else if constexpr (ValidatedField<T, Index>) {
      Content old(Field::get(std::as_const(object)));
      source.context().run_hook(
          [&] { Field::set(object, std::exchange(content, std::move(old))); });
    } else {
      source.context().run_hook([&] { Field::set(object, std::move(content)); });
    }
  };
  const auto commit = [&](Content& content) {
    source.context().finish();
    if constexpr (!Field::direct) {
      WalksInPlace::require_none_over(address, sizeof(T));
    } else if constexpr (!std::is_trivially_copyable_v<Content>) {
      WalksInPlace::require_none_over(std::addressof(Field::get(object)), sizeof(Content));
    }
    replace(content);
    if constexpr (ValidatedField<T, Index>) {
      try {
        if constexpr (ValidatedByBase<T, Index>)
          core::validate<typename Field::Owner>(source.context(), object);
        core::validate(source.context(), object);
      } catch (...) {
        frame.at_no_child();
        replace(content);
        throw;
      }
    }
  };
  if constexpr (std::is_array_v<Content>) {
    Content content{};
    core::fit(source, content);
    commit(content);
  } else if constexpr (std::is_swappable_v<Content>) {
    auto content = core::make<Content>(source);
    commit(content);
  } else {
    source.context().fail("cannot be assigned as a whole", "assign its fields one by one");
  }
}

/// A field's accessors, with its type erased. It lives as long as the process.
struct Attribute {
  const InstanceAccess* owner;
  std::string_view name;
  std::string (*hint)(bool input);
  PyObject* (*get)(void* object, PyObject* instance);
  void (*set)(ObjectSource&, core::PathFrame&, void* object);
  /// Null if the record has a `validate`.
  bool (*set_fast)(void* object, PyObject* value);
};

inline PyObject* get_attribute(const Attribute& field, PyObject* instance) {
  return guarded([&] {
    return py::reinterpret_steal<py::object>(
        field.get(require_object(instance, *field.owner), instance));
  });
}

[[gnu::noinline]] inline void set_by_the_rules(const Attribute& field, void* object,
                                               PyObject* value) {
  core::ReadContext context(core::Activity::Converting, argument_options, 0);
  core::PathFrame frame(context, &field.name);
  frame.at(0);
  ObjectSource source(context, value);
  field.set(source, frame, object);
}

inline int set_attribute(const Attribute& field, PyObject* instance, PyObject* value) {
  return guarded([&] {
    void* object = require_object(instance, *field.owner);
    require_writable(instance);
    if (field.set_fast == nullptr || !field.set_fast(object, value))
      set_by_the_rules(field, object, value);
    return 0;
  });
}

/// A subclass of `property`, so that tools know it, which reaches the field without calling `fget`
/// or `fset`. Those that `getter` and `setter` derive from one have no field, and do call them.
class FieldProperty {
 public:
  static void define(const Attribute& field, const std::string& class_hint) {
    const py::object getter = raw_function(
        "", core::concat("(self: ", class_hint, ") -> ", field.hint(false)), &call_getter, &field);
    const py::object setter = raw_function(
        "", core::concat("(self: ", class_hint, ", value: ", field.hint(true), ") -> None"),
        &call_setter, &field);
    const py::object made = Callable(python_type())(getter, setter, py::none(), py::str());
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
