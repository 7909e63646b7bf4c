// bound_type.hpp: what any module can do with a class that another has bound.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/binary/encoding.hpp"
#include "statekit/formats/regroup.hpp"
#include "statekit/python/forms.hpp"
#include "statekit/python/instances.hpp"
#include "statekit/python/object_owner.hpp"

namespace statekit::python::detail {

/// Lives as long as the process. What the type cannot do, as an abstract one cannot be made, is
/// null.
struct BoundType {
  const ClassInfo* info = nullptr;
  /// Whether copies may share anything: pointers, tensors, Values, or what a class keeps private.
  bool has_shared_parts = false;

  void (*write)(core::Writer&, const void* object) = nullptr;
  void (*build)(core::ValueBuilder&, const void* object) = nullptr;
  std::string (*repr)(const void* object) = nullptr;
  bool (*equal)(const void* left, const void* right) = nullptr;

  /// The instance's own pointer, or null if it only refers to the object.
  std::shared_ptr<void> (*holder)(PyObject* instance) = nullptr;
  py::object (*wrap)(const std::shared_ptr<const void>& object) = nullptr;

  // These make an instance, or return the one that stands for a shared value already.
  py::object (*read)(core::Reader&) = nullptr;
  py::object (*read_value)(core::ValueSource&) = nullptr;

  // These give an instance its state.
  void (*restore)(PyObject* instance, core::Reader&) = nullptr;
  void (*copy)(PyObject* instance, const void* original) = nullptr;
  void (*reset)(PyObject* instance) = nullptr;

  /// Walks the object into any sink, with its identity.
  core::ErasedEmit emit_shared = nullptr;

  /// How dotted keys nest in the type.
  const core::Outline& (*outline)() = nullptr;
};

/// Null unless `bind` has made the class.
inline const BoundType* find_bound(const ClassInfo* info) {
  if (info == nullptr) return nullptr;
  const py::object capsule = attribute<"bound">(classes_module()).attr("get")(class_of(*info));
  return capsule.is_none() ? nullptr : py::capsule(capsule).get_pointer<const BoundType>();
}

template <class T>
const BoundType* find_bound() {
  static const BoundType* found = nullptr;
  if (found == nullptr) [[unlikely]]
    found = find_bound(find_class(typeid(T)));
  return found;
}

/// Whether an instance can have attributes that its C++ object knows nothing of.
inline bool may_have_python_state(PyObject* instance, const ClassInfo& info) {
  constexpr unsigned long managed_dict = 1UL << 4U;  // From Python 3.11; unused before.
  return Py_TYPE(instance) != info.type || info.type->tp_dictoffset != 0 ||
         (info.type->tp_flags & managed_dict) != 0;
}

/// Why an instance that `has_other_cpp_state` can be neither stored nor copied.
[[gnu::cold]] inline std::string unknown_cpp_state(PyObject* instance, const ClassInfo& info) {
  return core::concat("expected an object whose C++ state is all in ", info.type->tp_name,
                      ", found a ", type_name_of(instance),
                      "; derive the class in C++, and make it with statekit::python::bind");
}

/// The object in `instance` as that class, or null. While C++ holds it, so much of the instance
/// lives as is needed to give the same one back.
inline std::shared_ptr<void> share_instance(PyObject* instance, const ClassInfo& info,
                                            const BoundType* bound) {
  void* address = address_in(instance, info);
  if (address == nullptr) return nullptr;
  if (bound != nullptr && !may_have_python_state(instance, info)) {
    if (std::shared_ptr<void> holder = bound->holder(instance)) return holder;
  }
  return {keep_alive(py::reinterpret_borrow<py::object>(instance)), address};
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
    const ClassInfo* info = find_class(type);
    return info != nullptr ? share_instance(object().ptr(), *info, find_bound(info)) : nullptr;
  }

 private:
  /// Null unless the object is an instance of a bound class.
  [[nodiscard]] std::shared_ptr<core::LiveState> live_state() const {
    PyObject* instance = object().ptr();
    const BoundType* bound = Descriptions().of(instance).bound;
    if (bound == nullptr || has_other_cpp_state(instance, *bound->info)) return nullptr;
    const bool is_complete = !may_have_python_state(instance, *bound->info) ||
                             attribute<"python_state">(classes_module())(object()).is_none();
    return std::make_shared<core::LiveState>(core::LiveState{
        bound->emit_shared, share_instance(instance, *bound->info, bound), is_complete});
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
