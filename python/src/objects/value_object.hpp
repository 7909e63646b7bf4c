// value_object.hpp: `statekit.Value`, and Values that remember the Python class they came from.
#pragma once

#include <memory>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/python/cpython/imports.hpp"
#include "statekit/python/cpython/object_owner.hpp"
#include "statekit/value/deferred.hpp"

namespace statekit::python::detail {

struct HostSetup;

/// An instance of `statekit.Value`.
struct ValueObject {
  Value value;
  /// How the converter that made it converts arguments and results; null for the defaults.
  std::shared_ptr<const HostSetup> setup;
};

/// The Value in a `statekit.Value`; null for any other object.
inline const Value* value_in(PyObject* object) {
  if (!is_instance(object, if_imported<"statekit._native", "Value">())) return nullptr;
  return &py::handle(object).cast<const ValueObject&>().value;
}

/// A deferred value from C++, whose producer may need the GIL. Destroying one can block too.
class UnlockedDeferred final : public Deferred {
 public:
  explicit UnlockedDeferred(std::shared_ptr<const Deferred> inner) : inner_(std::move(inner)) {}
  UnlockedDeferred(const UnlockedDeferred&) = delete;
  UnlockedDeferred& operator=(const UnlockedDeferred&) = delete;
  ~UnlockedDeferred() override {
    const WithoutGil unlocked;
    inner_.reset();
  }

  [[nodiscard]] bool ready() const override { return inner_->ready(); }

  [[nodiscard]] Value wait() const override {
    try {
      const WithoutGil unlocked;
      return inner_->wait();
    } catch (const py::error_already_set& error) {
      // A future throws the same exception each time, and pybind11 raises each only once.
      const py::gil_scoped_acquire gil;
      PyErr_Restore(Py_XNewRef(error.type().ptr()), Py_XNewRef(error.value().ptr()),
                    Py_XNewRef(error.trace().ptr()));
      throw py::error_already_set();
    }
  }

 private:
  std::shared_ptr<const Deferred> inner_;
};

/// A new `statekit.Value`.
inline py::object wrap_value(Value value, std::shared_ptr<const HostSetup> setup = nullptr) {
  import_statekit();
  return py::cast(ValueObject{std::move(value), std::move(setup)});
}

/// The `statekit.Value` for a Value that C++ made, which Python can wait for and drop safely.
inline py::object wrap_foreign(Value value, std::shared_ptr<const HostSetup> setup = nullptr) {
  if (value.kind() == Kind::Deferred &&
      dynamic_cast<const UnlockedDeferred*>(core::deferred_of(value).get()) == nullptr) {
    value = std::make_shared<UnlockedDeferred>(core::deferred_of(value));
  }
  return wrap_value(std::move(value), std::move(setup));
}

/// Rides, as its deleter, on the identity of a ref around a record or an enum member. So no table
/// of names is needed to find the class again, and two classes of one name are never confused.
struct ClassTag {
  void operator()(const char* token) const { delete token; }

  std::shared_ptr<void> entry;  ///< Keeps a `statekit._classes.Entry`.
};

inline Value with_class(Value value, std::shared_ptr<void> entry) {
  return core::ValueAccess::ref(
      std::move(value), std::shared_ptr<const char>(new char(), ClassTag{std::move(entry)}));
}

/// The entry that `with_class` attached, or null.
inline py::handle class_entry_of(const Value& value) {
  for (const Value* at = &value; at->is_ref();) {
    const auto& ref = core::ValueAccess::node<core::RefNode>(*at);
    const std::shared_ptr<const void>* token = &ref.token;
    while (const auto* derived = std::get_deleter<core::DerivedIdentity>(*token)) {
      token = &derived->original;
    }
    if (const auto* tag = std::get_deleter<ClassTag>(*token)) return kept_object(tag->entry);
    at = &ref.target;
  }
  return {};
}

}  // namespace statekit::python::detail
