// probes.hpp: what an object is to a host framework.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <pybind11/pybind11.h>

#include "arrays/arrays.hpp"
#include "objects/value_object.hpp"
#include "statekit/convert/casts/numeric_casts.hpp"
#include "statekit/python/host.hpp"
#include "statekit/python/objects/forms.hpp"

namespace statekit::python::detail {

/// Any thread may drop the result, at any time.
inline std::shared_ptr<HostSetup> share_setup(Host&& host) {
  auto setup = std::make_unique<HostSetup>(HostSetup{std::move(host)});
  py::capsule owner(setup.get(), [](void* held) { delete static_cast<HostSetup*>(held); });
  return {keep_alive(std::move(owner)), setup.release()};
}

inline const std::shared_ptr<const HostSetup>& default_setup() {
  static const std::shared_ptr<const HostSetup>* setup = nullptr;
  if (setup == nullptr) setup = new std::shared_ptr<const HostSetup>(share_setup({}));
  return *setup;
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

inline bool is_jit_class_instance(py::handle object) {
  return AttributeProbe(object).has<"__ms_class__">();
}

inline ClassInstanceType class_instance_type(const Host& host, py::handle object) {
  if (is_one_of(object, host.cell_types)) return ClassInstanceType::Cell;
  if (is_primitive(host, object, AttributeProbe(object))) {
    return ClassInstanceType::Primitive;
  }
  return is_instance(object.ptr(), ndarray_type()) ? ClassInstanceType::NumpyArray
                                                   : ClassInstanceType::Invalid;
}

inline ResolveType resolve_type(const Host& host, py::handle object) {
  PyObject* given = object.ptr();
  if (object.is_none()) return ResolveType::None;
  if (is_python_function(object)) return ResolveType::Function;
  if (PyMethod_Check(given)) return ResolveType::Method;
  if (PyType_Check(given)) return ResolveType::ClassType;
  if (is_one_of(object, host.namespace_types)) {
    return ResolveType::NamespaceInstance;
  }
  if (PyTuple_Check(given)) return ResolveType::Tuple;
  if (PyList_Check(given)) return ResolveType::List;
  if (class_instance_type(host, object) <= ClassInstanceType::Primitive ||
      is_jit_class_instance(object) || AttributeProbe(object).has<"__parse_method__">()) {
    return ResolveType::ClassInstance;
  }
  const Kind kind = numpy_scalar_kind(object);
  if (kind == Kind::Int) return ResolveType::NumpyIntNumber;
  if (kind == Kind::Float) return ResolveType::NumpyFloatNumber;
  return kind == Kind::Bool ? ResolveType::NumpyBoolNumber : ResolveType::Invalid;
}

inline py::object evaluate(py::handle script, py::handle args) {
  const py::cpp_function tells_stub(
      [](py::handle object) { return is_stub(object, AttributeProbe(object)); });
  return attribute<"evaluate">(converter_module())(script, args, tells_stub);
}

}  // namespace statekit::python::detail
