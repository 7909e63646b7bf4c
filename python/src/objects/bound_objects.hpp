// bound_objects.hpp: the instances of classes that any module has bound, and Python objects in
// Values.
#pragma once

#include <memory>
#include <string>
#include <string_view>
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

/// The same for a plain `py::class_`, which is asked through pybind11's conduit protocol.
inline std::shared_ptr<void> share_foreign_instance(py::handle instance,
                                                    const std::type_info& type) {
  PyObject* conduit = find_method(Py_TYPE(instance.ptr()), interned<"_pybind11_conduit_v1_">());
  if (conduit == nullptr) return nullptr;
  const py::object address = Callable(py::reinterpret_borrow<py::object>(conduit))(
      instance, py::bytes(PYBIND11_PLATFORM_ABI_ID),
      py::capsule(&type, typeid(std::type_info).name()), py::bytes("raw_pointer_ephemeral"));
  if (address.is_none()) return nullptr;
  return {keep_alive(py::reinterpret_borrow<py::object>(instance)),
          py::capsule(address).get_pointer()};
}

/// A function, a deferred value or an opaque object that came from Python, and returns as itself.
class HoldsObject {
 public:
  explicit HoldsObject(py::handle object)
      : object_(keep_alive(py::reinterpret_borrow<py::object>(object))) {}
  HoldsObject(const HoldsObject&) = delete;
  HoldsObject& operator=(const HoldsObject&) = delete;
  virtual ~HoldsObject() = default;

  [[nodiscard]] py::handle object() const { return static_cast<PyObject*>(object_.get()); }

 private:
  std::shared_ptr<void> object_;
};

class PythonOpaque final : public Opaque, public HoldsObject {
 public:
  explicit PythonOpaque(py::handle object)
      : HoldsObject(object), type_name_(Py_TYPE(object.ptr())->tp_name) {}

  [[nodiscard]] std::string_view type_name() const override { return type_name_; }
  [[nodiscard]] const void* address() const override { return object().ptr(); }

  [[nodiscard]] std::shared_ptr<void> cast(const std::type_info& type) const override {
    const py::gil_scoped_acquire gil;
    if (type == typeid(core::LiveState)) return live_state();
    for (const BoundClass* bound : std::vector(classes_of(type))) {
      if (std::shared_ptr<void> shared = share_instance(object().ptr(), *bound)) return shared;
    }
    return share_foreign_instance(object(), type);
  }

 private:
  /// Null unless the object is an instance of a bound class.
  [[nodiscard]] std::shared_ptr<core::LiveState> live_state() const {
    PyObject* instance = object().ptr();
    const BoundClass* bound = Descriptions().of(instance).bound;
    if (bound == nullptr || has_other_cpp_state(instance, *bound->info) ||
        is_overriding(instance, *bound))
      return nullptr;
    const bool is_complete = !may_have_python_state(instance, *bound->info) ||
                             attribute<"python_state">(classes_module())(object()).is_none();
    return std::make_shared<core::LiveState>(
        core::LiveState{bound->emit_shared, share_instance(instance, *bound), is_complete});
  }

  std::string type_name_;
};

inline Value opaque_of(py::handle object) { return std::make_shared<PythonOpaque>(object); }

/// The Python object behind a function, a deferred value or an opaque object; null if it has none.
inline py::handle held_object(const Value& value) {
  const HoldsObject* holder = nullptr;
  if (value.kind() == Kind::Function) {
    holder = dynamic_cast<const HoldsObject*>(value.as<std::shared_ptr<const Function>>().get());
  } else if (value.kind() == Kind::Deferred) {
    holder = dynamic_cast<const HoldsObject*>(value.as<std::shared_ptr<const Deferred>>().get());
  } else if (value.kind() == Kind::Opaque) {
    holder = dynamic_cast<const HoldsObject*>(value.as<std::shared_ptr<const Opaque>>().get());
  }
  return holder != nullptr ? holder->object() : py::handle();
}

}  // namespace statekit::python::detail
