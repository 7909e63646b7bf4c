// bound_objects.hpp: the instances of classes that any module has bound.
#pragma once

#include <memory>
#include <string>
#include <typeindex>
#include <typeinfo>
#include <unordered_map>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "objects/descriptions.hpp"
#include "statekit/python/cpython/object_owner.hpp"
#include "statekit/python/pybind11/instances.hpp"

namespace statekit::python::detail {

/// The capsule of each class that `bind` has made, in any module.
inline PyObject* bound_classes() {
  return cached([] { return attribute<"bound">(classes_module()); }).ptr();
}

/// Null unless `bind` has made the class.
inline const BoundClass* find_bound(py::handle cls) {
  PyObject* capsule = PyDict_GetItem(bound_classes(), cls.ptr());
  return capsule != nullptr ? static_cast<BoundClass*>(PyCapsule_GetPointer(capsule, nullptr))
                            : nullptr;
}

inline std::size_t count_bound_classes() {
  return static_cast<std::size_t>(PyDict_GET_SIZE(bound_classes()));
}

/// The classes that stand for a C++ type, or for its trampoline: one for each version of pybind11
/// that has bound it.
[[gnu::noinline]] inline std::vector<const BoundClass*>& classes_of(const std::type_info& type) {
  static auto& known = *new std::unordered_map<std::type_index, std::vector<const BoundClass*>>();
  static Py_ssize_t seen = 0;  // Classes are only ever added.
  if (PyObject* all = bound_classes(); PyDict_GET_SIZE(all) != seen) {
    Py_ssize_t index = 0;
    for (const auto [cls, capsule] : py::reinterpret_borrow<py::dict>(all)) {
      const BoundClass* bound = find_bound(cls);
      if (index++ >= seen) known[*bound->info->cpp_type].push_back(bound);
    }
    seen = index;
  }
  return known[type];
}

/// The class that a module uses if its pybind11 has this `metaclass`: one that such a module has
/// bound, or one of statekit's own. With null, any class will do.
inline const BoundClass* find_bound_type(const std::type_info& type,
                                         const PyTypeObject* metaclass) {
  for (const BoundClass* bound : classes_of(type)) {
    if (metaclass == nullptr || bound->default_metaclass == metaclass ||
        !bound->only_fields.empty())
      return bound;
  }
  return nullptr;
}

/// Whether an instance holds C++ state that `info`, its nearest bound class, knows nothing of: that
/// of a second base, or of a derived plain `py::class_`.
inline bool has_other_cpp_state(PyObject* instance, const InstanceAccess& info) {
  if (Py_TYPE(instance) == info.type) return false;
  for (const py::handle base : py::handle(Py_TYPE(instance)->tp_mro)) {
    auto* type = reinterpret_cast<PyTypeObject*>(base.ptr());
    if (is_cpp_class(type) && PyType_IsSubtype(info.type, type) == 0) return true;
  }
  return false;
}

/// Whether the instance's class overrides virtual methods, and so is a part of its state.
inline bool is_overriding(PyObject* instance, const BoundClass& bound) {
  return bound.trampoline && Py_TYPE(instance) != bound.info->type;
}

/// A new instance of the class of `instance`, for an object of its nearest bound one. As in pickle,
/// no `__init__` runs.
inline py::object instance_like(PyObject* instance, const InstanceAccess& info,
                                std::shared_ptr<void> object) {
  if (Py_TYPE(instance) == info.type) return info.create(std::move(object));
  py::object made = attribute<"__new__">(info.cls())(py::type::handle_of(instance));
  info.install(made.ptr(), std::move(object));
  return made;
}

inline void require_writable(PyObject* instance) {
  if (Frozen::is_on(instance)) [[unlikely]]
    attribute<"refuse_write">(records_module())(py::handle(instance));
}

[[noreturn, gnu::cold, gnu::noinline]] inline void refuse_second_initialisation(
    PyObject* instance) {
  throw ConversionError(ErrorDetails{
      .reason = core::concat("cannot initialise a ", type_name_of(instance), " a second time"),
      .hint = "make a new one"});
}

/// Makes `object` the instance's. One that has an object already keeps its address, since members
/// and C++ may point into it.
inline void give_object(const BoundClass& bound, PyObject* instance, std::shared_ptr<void> object) {
  if (bound.info->is_blank(instance)) return bound.info->install(instance, std::move(object));
  require_writable(instance);
  if (bound.assign == nullptr) refuse_second_initialisation(instance);
  bound.assign(require_object(instance, *bound.info), object.get());
}

/// Whether an instance can have attributes that its C++ object knows nothing of.
inline bool may_have_python_state(PyObject* instance, const InstanceAccess& info) {
  return Py_TYPE(instance) != info.type || has_instance_dict(info.type);
}

/// Why an instance that `has_other_cpp_state` can be neither stored nor copied.
[[gnu::cold]] inline std::string unknown_cpp_state(PyObject* instance, const InstanceAccess& info) {
  return core::concat("expected an object whose C++ state is all in ", info.type->tp_name,
                      ", found a ", type_name_of(instance),
                      "; derive the class in C++, and make it with statekit::python::bind");
}

/// The object in `instance` as that class, or null. While C++ holds it, so much of the instance
/// lives as is needed to give the same one back.
inline std::shared_ptr<void> share_instance(PyObject* instance, const BoundClass& bound) {
  const InstanceAccess& info = *bound.info;
  void* address = bound.address_in(instance);
  if (address == nullptr) return nullptr;
  if (!may_have_python_state(instance, info)) {
    if (std::shared_ptr<void> holder = info.holder_in(instance)) return holder;
  }
  return {keep_alive(py::reinterpret_borrow<py::object>(instance)), address};
}

}  // namespace statekit::python::detail
