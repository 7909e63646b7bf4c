// held_objects.hpp: Python objects that a Value holds as they are.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>
#include <vector>

#include <pybind11/pybind11.h>

#include "objects/bound_objects.hpp"

namespace statekit::python::detail {

/// As `share_instance`, for a plain `py::class_`, which is asked through pybind11's conduit
/// protocol.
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
