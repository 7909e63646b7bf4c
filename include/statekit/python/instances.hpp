// instances.hpp: the few things about bound objects that pybind11 offers only in its internals.
#pragma once

#include <cstddef>
#include <cstdlib>
#include <cstring>
#include <memory>
#include <string>
#include <type_traits>
#include <typeindex>
#include <typeinfo>
#include <utility>

#include <pybind11/native_enum.h>
#include <pybind11/pybind11.h>

#include "statekit/core/error.hpp"
#include "statekit/python/imports.hpp"

static_assert(PYBIND11_VERSION_MAJOR == 3, "statekit: check this file against the new pybind11");

namespace statekit::python::detail {

using ClassInfo = py::detail::type_info;

/// Null unless some module has made a class for the type.
inline ClassInfo* find_class(const std::type_info& type) { return py::detail::get_type_info(type); }

/// The Python enum for the type, or null.
inline py::handle find_enum(const std::type_info& type) {
  return py::detail::global_internals_native_enum_type_map_get_item(std::type_index(type));
}

inline py::handle class_of(const ClassInfo& info) { return reinterpret_cast<PyObject*>(info.type); }

inline py::detail::instance& as_instance(PyObject* object) {
  return *reinterpret_cast<py::detail::instance*>(object);
}

// A frozen copy is marked by a bit that only classes with a smart_holder otherwise use.
inline bool is_frozen(PyObject* instance) { return as_instance(instance).is_alias; }
inline void freeze(PyObject* instance) { as_instance(instance).is_alias = true; }
inline void thaw(PyObject* instance) { as_instance(instance).is_alias = false; }

[[noreturn, gnu::cold]] inline void refuse_uninitialised() {
  throw ConversionError("expected an initialised object, found one that was made by __new__ alone");
}

/// pybind11 would hand out raw memory for an object whose `__init__` has not run.
inline void guard_against_uninitialised(ClassInfo& info) {
  info.operator_new = [](std::size_t /*size*/) -> void* { refuse_uninitialised(); };
}

/// The C++ object in `object` as that class, or null if it is no instance of it.
inline void* address_in(PyObject* object, const ClassInfo& info) {
  if (Py_TYPE(object) == info.type && as_instance(object).simple_layout) [[likely]] {
    void* address = as_instance(object).simple_value_holder[0];
    if (address == nullptr) refuse_uninitialised();
    return address;
  }
  py::detail::type_caster_generic caster(&info);
  return caster.load(object, false) ? caster.value : nullptr;
}

/// The part of an instance that holds the object of that class, which is its nearest bound one.
inline py::detail::value_and_holder part_of(PyObject* object, const ClassInfo& info) {
  if (Py_TYPE(object) == info.type) [[likely]]
    return {&as_instance(object), &info, 0, 0};
  if (is_instance(object, class_of(info))) {
    auto part = as_instance(object).get_value_and_holder(&info, false);
    if (part.inst != nullptr) return part;
  }
  throw ConversionError(
      core::concat("expected ", info.type->tp_name, ", found ", type_name_of(object)));
}

/// Whether an instance holds C++ state that `info`, its nearest bound class, knows nothing of: that
/// of a second base, or of a derived plain `py::class_`. Only the latter inherits the deallocator.
inline bool has_other_cpp_state(PyObject* instance, const ClassInfo& info) {
  for (PyTypeObject* type = Py_TYPE(instance); type != info.type; type = type->tp_base) {
    if (type == nullptr || type->tp_dealloc == info.type->tp_dealloc) return true;
  }
  return !as_instance(instance).simple_layout;
}

/// An instance of a bound class, or of a Python subclass of one, that holds nothing yet.
inline py::object new_instance(PyTypeObject* type) {
  return checked(py::detail::make_new_instance(type));
}

/// The same for the bound class itself, whose layout needs no lookup.
inline py::object new_instance(const ClassInfo& info) {
  py::object instance = checked(info.type->tp_alloc(info.type, 0));
  as_instance(instance.ptr()).simple_layout = true;
  as_instance(instance.ptr()).owned = true;
  return instance;
}

/// pybind11's deallocator, less its lookups for the plain instance of the class itself.
template <class T>
void delete_instance(PyObject* object) {
  py::detail::instance& instance = as_instance(object);
  PyTypeObject* type = Py_TYPE(object);
  static const ClassInfo* const info = find_class(typeid(T));
  if (type != info->type || PyType_IS_GC(type) || !instance.simple_holder_constructed ||
      !instance.simple_instance_registered || instance.weakrefs != nullptr ||
      instance.has_patients || !std::is_aggregate_v<T>) {
    return py::detail::pybind11_object_dealloc(object);
  }
  py::detail::deregister_instance(&instance, instance.simple_value_holder[0], info);
  std::destroy_at(reinterpret_cast<std::shared_ptr<T>*>(&instance.simple_value_holder[1]));
  type->tp_free(object);
  Py_DECREF(type);
}

/// pybind11's metaclass, but one that honours the `tp_vectorcall` of its classes. The statekit
/// package holds it, so that all modules use one.
inline py::handle callable_metaclass() {
  return cached([] {
    const py::handle package = import_statekit();
    PyTypeObject* const base = py::detail::get_internals().default_metaclass;
    py::object known = py::getattr(package, "_Metaclass", py::handle());
    if (known && reinterpret_cast<PyTypeObject*>(known.ptr())->tp_base == base) return known;
    const py::handle type_of_types = reinterpret_cast<PyObject*>(&PyType_Type);
    py::object made =
        type_of_types("_Metaclass", py::make_tuple(py::handle(reinterpret_cast<PyObject*>(base))),
                      py::dict(py::arg("__module__") = package.attr("__name__")));
    auto* type = reinterpret_cast<PyTypeObject*>(made.ptr());
    type->tp_vectorcall_offset = offsetof(PyTypeObject, tp_vectorcall);
    type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
    if (!known) {
      package.attr("_Metaclass") = made;
    } else if (PyErr_WarnEx(PyExc_RuntimeWarning,
                            "this module's pybind11 shares no classes with that of the statekit "
                            "package, so scopes, parameters and dtypes cannot pass between them; "
                            "build both with one version of pybind11",
                            1) != 0) {
      throw py::error_already_set();
    }
    return made;
  });
}

/// Gives an empty part its object.
template <class T>
void install(py::detail::value_and_holder part, std::shared_ptr<T> object) {
  part.value_ptr() = object.get();
  new (std::addressof(part.holder<std::shared_ptr<T>>())) std::shared_ptr<T>(std::move(object));
  part.set_holder_constructed();
  py::detail::register_instance(part.inst, part.value_ptr(), part.type);
  part.set_instance_registered();
}

/// The instance that stands for the object already, or null.
inline py::object find_instance(void* address, const ClassInfo& info) {
  return py::reinterpret_steal<py::object>(
      py::detail::find_registered_python_instance(address, &info));
}

/// Lets a class that was bound without its base pass for it all the same.
template <class Derived, class Base>
void allow_upcast(ClassInfo& base) {
  base.simple_type = false;
  base.implicit_casts.emplace_back(&typeid(Derived), [](void* derived) -> void* {
    return static_cast<Base*>(static_cast<Derived*>(derived));
  });
}

inline py::detail::function_record& record_of(py::handle function) {
  return *py::detail::function_record_ptr_from_PyObject(
      PyCFunction_GET_SELF(py::detail::get_function(function).ptr()));
}

/// The C function behind a method of the class, or null if it is written in Python.
inline PyObject* find_method(PyTypeObject* type, PyObject* name) {
  PyObject* method = _PyType_Lookup(type, name);
  if (method == nullptr || !PyInstanceMethod_Check(method)) return nullptr;
  PyObject* function = PyInstanceMethod_GET_FUNCTION(method);
  const bool is_native = PyCFunction_Check(function) && PyCFunction_GET_SELF(function) != nullptr;
  return is_native ? function : nullptr;
}

/// Whether a call of the class would try that overload of `__init__` before anything else.
inline bool is_first_constructor(const ClassInfo& info,
                                 const py::detail::function_record* overload) {
  PyObject* function = find_method(info.type, interned<"__init__">());
  if (function == nullptr || info.type->tp_new != info.type->tp_base->tp_new ||
      reinterpret_cast<PyCFunctionObject*>(function)->m_ml != overload->def)
    return false;
  // An overload that was prepended has taken the head of the chain.
  return reinterpret_cast<py::detail::function_record_PyObject*>(PyCFunction_GET_SELF(function))
             ->cpp_func_rec == overload;
}

/// Whether it is pybind11's error for arguments that fit no overload.
inline bool is_overload_mismatch(const py::error_already_set& error) {
  return error.type().is(py::handle(PyExc_TypeError)) &&
         py::str(error.value()).cast<std::string>().starts_with("__init__(): incompatible");
}

/// Makes `body(instance, args, kwargs)` the class's `__init__`, shown with `signature`. If the user
/// adds overloads, a `ConversionError` passes the call on to them.
template <class Body>
const py::detail::function_record* define_constructor(py::handle cls, const std::string& signature,
                                                      Body body) {
  const std::string doc = "__init__" + signature + "\n";
  py::options options;
  options.disable_function_signatures();
  const auto self = std::make_shared<py::detail::function_record*>();
  const py::cpp_function function(
      [body, self](py::detail::value_and_holder& part, const py::args& args,
                   const py::kwargs& kwargs) {
        try {
          body(reinterpret_cast<PyObject*>(part.inst), args, kwargs);
        } catch (const ConversionError&) {
          if ((*self)->next == nullptr) throw;
          throw py::reference_cast_error();
        }
      },
      py::name("__init__"), py::is_method(cls), py::detail::is_new_style_constructor(),
      doc.c_str());
  *self = &record_of(function);
  // The docstring is rebuilt from these when an overload is added.
  std::free(std::exchange((*self)->signature, strdup(signature.c_str())));
  std::free(std::exchange((*self)->doc, nullptr));
  cls.attr("__init__") = function;
  function.inc_ref();  // The record must outlive a replacement of `__init__`.
  return *self;
}

}  // namespace statekit::python::detail
