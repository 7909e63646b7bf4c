// host.hpp: what a host framework tells a DataConverter, and how objects are classified by it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "arrays/arrays.hpp"
#include "objects/value_object.hpp"
#include "statekit/convert/casts/numeric_casts.hpp"
#include "statekit/python/objects/forms.hpp"

namespace statekit::python {

/// What an object is to a compiler that resolves a name.
enum class ResolveType : std::uint8_t {
  None,
  Function,
  Method,
  ClassType,
  ClassInstance,  ///< A cell, a primitive, or marked with `__ms_class__` or `__parse_method__`.
  NamespaceInstance,
  NumpyIntNumber,
  NumpyFloatNumber,
  NumpyBoolNumber,
  Tuple,
  List,
  Invalid = 0xFF,
};

enum class ClassInstanceType : std::uint8_t { Cell, Primitive, NumpyArray, Invalid = 0xFF };

using TensorStyle = detail::TensorStyle;

/// All that is particular to a framework. Its functions are called with the GIL.
struct Host {
  /// Each is a class, a tuple of classes, or null.
  py::object cell_types{};
  py::object primitive_types{};
  py::object namespace_types{};
  /// Makes the function Value for a function, a method or a cell. `args` are the known values of a
  /// cell's arguments. If it is empty, the function calls the Python object.
  std::function<Value(py::handle callable, std::span<const Value> args)> graph_builder{};
  /// What `use_signature` makes of a primitive's function. If it is empty, calls are bound to the
  /// primitive's Python signature.
  std::function<Value(const Value& function, py::handle primitive)> apply_signature{};
  /// Packages whose classes and functions are refused.
  std::vector<std::string> forbidden_modules{};
  /// How Python code receives tensors.
  TensorStyle tensors = TensorStyle::Statekit;
  std::size_t max_depth = Limits().max_depth;
};

struct ConvertOptions {
  /// For a top-level int or float: gives the number that this type would hold.
  std::optional<DType> dtype{};
  /// For primitives at any depth: see `Host::apply_signature`.
  bool use_signature = false;
  /// For a top-level function or method: builds a new graph, and leaves the cache alone.
  bool forbid_reuse = false;
  /// For a top-level cell: passed to the graph builder. They are no part of the cache's key.
  std::vector<Value> args{};
};

namespace detail {

/// What a converter shares with the functions and deferred values that it makes.
struct HostSetup {
  Host host;
  /// From a class to the callable that gives what to convert instead of an instance.
  py::dict converters{};
  /// A weak reference, or null: the cache holds functions, and they hold this.
  py::object cache{};
};

/// Any thread may drop the result, at any time.
inline std::shared_ptr<HostSetup> share_setup(Host host) {
  auto setup = std::make_unique<HostSetup>(HostSetup{std::move(host)});
  py::capsule owner(setup.get(), [](void* held) { delete static_cast<HostSetup*>(held); });
  return {keep_alive(std::move(owner)), setup.release()};
}

inline const std::shared_ptr<const HostSetup>& default_setup() {
  static const std::shared_ptr<const HostSetup>* setup = nullptr;
  if (setup == nullptr) setup = new std::shared_ptr<const HostSetup>(share_setup({}));
  return *setup;
}

inline py::handle converter_module() {
  return cached([] { return py::module_::import("statekit._converter"); });
}

/// Tells which attributes an object has, without running its code: a proxy or a mock would claim
/// to have them all.
class AttributeProbe {
 public:
  explicit AttributeProbe(py::handle object)
      : object_(PyMethod_Check(object.ptr()) ? PyMethod_GET_FUNCTION(object.ptr()) : object.ptr()) {
    if (PyType_Check(object_) || !has_instance_dict(Py_TYPE(object_))) return;
    own_ = py::reinterpret_steal<py::object>(PyObject_GenericGetDict(object_, nullptr));
    if (!own_) PyErr_Clear();
  }

  template <AttributeName Name>
  [[nodiscard]] bool has() const {
    return has(interned<Name>());
  }

 private:
  [[nodiscard]] bool has(PyObject* name) const {
    auto* type =
        PyType_Check(object_) ? reinterpret_cast<PyTypeObject*>(object_) : Py_TYPE(object_);
    return _PyType_Lookup(type, name) != nullptr ||
           (own_ && PyDict_GetItem(own_.ptr(), name) != nullptr);
  }

  PyObject* object_;
  py::object own_;
};

inline bool is_one_of(py::handle object, const py::object& classes) {
  return classes && py::isinstance(object, classes);
}

inline bool is_python_function(py::handle object) {
  return PyFunction_Check(object.ptr()) ||
         std::string_view(Py_TYPE(object.ptr())->tp_name).ends_with("cython_function_or_method");
}

inline bool is_future(py::handle object) {
  return is_instance(object.ptr(), if_imported<"concurrent.futures", "Future">());
}

/// A stub has `stub`, which is None unless its result is pending, and `stub_sync()`, which waits.
inline bool is_stub(py::handle object, const AttributeProbe& probe) {
  return probe.has<"stub_sync">() && !PyType_Check(object.ptr()) && probe.has<"stub">();
}

inline bool is_primitive(const Host& host, py::handle object, const AttributeProbe& probe) {
  return !PyType_Check(object.ptr()) &&
         (is_one_of(object, host.primitive_types) || probe.has<"__primitive_flag__">() ||
          probe.has<"__primitive_function_flag__">());
}

inline bool is_forbidden(const Host& host, py::handle object) {
  if (AttributeProbe(object).has<"__jit_forbidden__">()) return true;
  if (host.forbidden_modules.empty()) return false;
  const py::object module =
      py::getattr(object, PyModule_Check(object.ptr()) ? "__name__" : "__module__", py::none());
  if (!PyUnicode_Check(module.ptr())) return false;
  const std::string name = core::concat(utf8_of(module.ptr()), ".");
  return std::any_of(host.forbidden_modules.begin(), host.forbidden_modules.end(),
                     [&](const std::string& package) { return name.starts_with(package + "."); });
}

/// The member of `DType` for a dtype of statekit, NumPy or torch that has one.
inline std::optional<Value> dtype_value(py::handle object, bool or_scalar_type) {
  PyObject* given = object.ptr();
  const py::handle numpy_number = if_imported<"numpy", "generic">();
  const bool is_dtype = is_instance(given, py::type::handle_of(enum_member(DType::Bool))) ||
                        is_instance(given, if_imported<"numpy", "dtype">()) ||
                        is_instance(given, if_imported<"torch", "dtype">()) ||
                        (or_scalar_type && numpy_number && PyType_Check(given) &&
                         PyObject_IsSubclass(given, numpy_number.ptr()) == 1);
  if (!is_dtype) return std::nullopt;
  try {
    return Value::enum_member("DType", dtype_name(to_dtype(given)));
  } catch (const ConversionError&) {
    return std::nullopt;
  } catch (const py::error_already_set& error) {
    if (!error.matches(PyExc_TypeError)) throw;
    return std::nullopt;  // An abstract scalar type.
  }
}

/// Bool, Int, Float or Complex for a NumPy scalar that counts as one; otherwise Opaque.
inline Kind numpy_scalar_kind(py::handle object) {
  if (!is_numpy_scalar(object.ptr())) return Kind::Opaque;
  const std::optional<DType> dtype = find_numpy_dtype(attribute<"dtype">(object));
  return dtype ? core::kind_of_elements(*dtype) : Kind::Opaque;
}

}  // namespace detail
}  // namespace statekit::python
