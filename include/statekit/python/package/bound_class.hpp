// bound_class.hpp: what any module can do with a class that another has bound.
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

#include "statekit/binary/encoding.hpp"
#include "statekit/python/cpython/object_owner.hpp"
#include "statekit/python/objects/forms.hpp"
#include "statekit/python/pybind11/instances.hpp"
#include "statekit/value/tree/key_schema.hpp"

namespace statekit::python::detail {

struct Constructor;

/// Lives as long as the process. What the type cannot do, as an abstract one cannot be made, is
/// null.
struct BoundClass {
  const InstanceAccess* info = nullptr;
  /// Whether copies may share anything: pointers, tensors, Values, or what a class keeps private.
  bool has_shared_parts = false;
  /// Whether its methods check for frozen instances, as those of statekit's own classes do.
  bool refuses_writes_itself = false;
  /// pybind11's, which is the same for the modules that can use this class.
  const PyTypeObject* default_metaclass = nullptr;
  Constructor* constructor = nullptr;
  /// `(cls,)`, which each pickle of an instance needs.
  PyObject* class_in_tuple = nullptr;
  /// For statekit's own classes: a stored record that has other fields is a user's of this name.
  std::vector<std::string> only_fields{};

  void (*write)(core::Writer&, const void* object) = nullptr;
  void (*build)(core::ValueBuilder&, const void* object) = nullptr;
  std::string (*repr)(const void* object) = nullptr;
  bool (*equal)(const void* left, const void* right) = nullptr;

  /// As `InstanceAccess::address_in`, but also for a subtype that was bound before this base, and
  /// so is no subclass of it in Python.
  void* (*address_in)(PyObject* object) = nullptr;

  /// A shallow copy.
  std::shared_ptr<void> (*copy)(const void* original) = nullptr;
  void (*assign)(void* object, void* moved_from) = nullptr;
  py::object (*wrap)(const std::shared_ptr<const void>& object) = nullptr;

  // These make an instance, or return the one that stands for a shared value already.
  py::object (*read)(core::Reader&) = nullptr;
  py::object (*read_value)(core::ValueSource&) = nullptr;

  // These give an instance its state.
  void (*restore)(PyObject* instance, core::Reader&) = nullptr;
  void (*reset)(PyObject* instance) = nullptr;

  /// Walks the object into any sink, with its identity.
  core::ErasedEmit emit_shared = nullptr;

  /// How dotted keys nest in the type.
  const core::KeySchema& (*key_schema)() = nullptr;
};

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

[[gnu::noinline, gnu::visibility("hidden")]] inline const BoundClass* find_bound(
    const std::type_info& type) {
  static auto& known = *new std::unordered_map<std::type_index, const BoundClass*>();
  static Py_ssize_t seen = 0;  // Classes are only ever added.
  const PyTypeObject* own_metaclass = backend::default_metaclass();
  if (PyObject* all = bound_classes(); PyDict_GET_SIZE(all) != seen) {
    for (const auto [cls, capsule] : py::reinterpret_borrow<py::dict>(all)) {
      const BoundClass* bound = find_bound(cls);
      if (bound->default_metaclass == own_metaclass) known.emplace(*bound->info->cpp_type, bound);
    }
    seen = PyDict_GET_SIZE(all);
  }
  const auto found = known.find(type);
  return found != known.end() ? found->second : nullptr;
}

template <class T>
[[gnu::visibility("hidden")]] const BoundClass* find_bound() {
  static const BoundClass* found = nullptr;
  if (found == nullptr) [[unlikely]]
    found = find_bound(typeid(T));
  return found;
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
    const BoundClass* bound = find_bound(type);
    return bound != nullptr ? share_instance(object().ptr(), *bound)
                            : share_foreign_instance(object(), type);
  }

 private:
  /// Null unless the object is an instance of a bound class.
  [[nodiscard]] std::shared_ptr<core::LiveState> live_state() const {
    PyObject* instance = object().ptr();
    const BoundClass* bound = Descriptions().of(instance).bound;
    if (bound == nullptr || has_other_cpp_state(instance, *bound->info)) return nullptr;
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
