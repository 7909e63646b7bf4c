// imports.hpp: lazy access to Python modules. All of python/ needs the GIL, unless noted.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>
#include <type_traits>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/core/base/text.hpp"
#include "statekit/python/cpython/abi.hpp"
#include "statekit/python/cpython/gil.hpp"

static_assert(PYBIND11_VERSION_MAJOR >= 3, "statekit needs pybind11 3 or later");

namespace statekit::python {

namespace py = pybind11;

namespace detail {

namespace core = statekit::detail;

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_python_error() {
  throw py::error_already_set();
}

/// Takes over a new reference from the C API, or throws the error that null stands for.
STATEKIT_INLINE py::object checked(PyObject* result) {
  if (result == nullptr) throw_python_error();
  return py::reinterpret_steal<py::object>(result);
}

/// The result of the lambda `make`, which runs until it gives an object; that is then kept for
/// good. Each extension module has its own cache, so what is cached is looked up, never an identity
/// made here. There is no guarded static: `make` may release the GIL, and a guard would then
/// deadlock.
template <class Make>
py::handle cached(Make make) {
  static PyObject* object = nullptr;
  if (object == nullptr) [[unlikely]] {
    object = py::object(make()).release().ptr();
  }
  return object;
}

/// A string literal as a template argument.
template <std::size_t Size>
struct AttributeName {
  // NOLINTNEXTLINE(*-explicit-constructor, *-avoid-c-arrays): made from a literal.
  constexpr AttributeName(const char (&literal)[Size]) { std::copy_n(literal, Size, text.data()); }
  std::array<char, Size> text{};
};

template <AttributeName Name>
PyObject* interned() {
  return cached([] { return checked(PyUnicode_InternFromString(Name.text.data())); }).ptr();
}

template <class Argument>
py::object as_object(Argument&& argument) {
  if constexpr (std::is_convertible_v<Argument, py::handle>) {
    return py::reinterpret_borrow<py::object>(argument);
  } else {
    return checked(py::cast(std::forward<Argument>(argument)).release().ptr());
  }
}

[[gnu::noinline]] inline py::object call_with(py::handle function, PyObject* const* arguments,
                                              std::size_t count) {
  return checked(hanging_at_exit(
      [&] { return PyObject_Vectorcall(function.ptr(), arguments, count, nullptr); }));
}

/// An object whose calls, which take no keywords, make no tuple and outlast the interpreter's exit.
class Callable : public py::object {
 public:
  explicit Callable(py::object function) : py::object(std::move(function)) {}

  template <class... Arguments>
  py::object operator()(Arguments&&... arguments) const {
    const auto call = [this](const auto&... held) {
      const std::array<PyObject*, sizeof...(held)> pointers{held.ptr()...};
      return call_with(*this, pointers.data(), pointers.size());
    };
    return call(as_object(std::forward<Arguments>(arguments))...);
  }
};

/// `object.Name`, without making the name's string each time.
template <AttributeName Name>
Callable attribute(py::handle object) {
  PyObject* name = interned<Name>();
  return Callable(checked(hanging_at_exit([&] { return PyObject_GetAttr(object.ptr(), name); })));
}

/// An attribute of a module that has been imported already; otherwise null.
template <AttributeName Module, AttributeName Name>
py::handle if_imported() {
  return cached([] {
    PyObject* module = PyDict_GetItem(PyImport_GetModuleDict(), interned<Module>());
    return module == nullptr ? py::object() : py::getattr(module, interned<Name>(), py::handle());
  });
}

inline bool is_instance(PyObject* object, py::handle type) noexcept {
  return type && PyType_Check(type.ptr()) &&
         PyObject_TypeCheck(object, reinterpret_cast<PyTypeObject*>(type.ptr()));
}

/// Whether a `py::class_` made the class. Each has this method of pybind11's conduit protocol.
inline bool is_cpp_class(PyTypeObject* type) {
  return PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) != 0 &&
         PyDict_GetItem(type->tp_dict, interned<"_pybind11_conduit_v1_">()) != nullptr;
}

inline bool has_instance_dict(const PyTypeObject* type) {
  constexpr unsigned long managed_dict = 1UL << 4U;  // From Python 3.11; unused before.
  return type->tp_dictoffset != 0 || (type->tp_flags & managed_dict) != 0;
}

/// Between the pointer types that the C API keeps functions as.
template <class To, class Function>
To function_cast(Function* function) {
  return reinterpret_cast<To>(reinterpret_cast<void (*)()>(function));
}

inline std::string type_name_of(PyObject* object) {
  return core::printable(Py_TYPE(object)->tp_name);
}

/// The module `statekit._native`, which owns the classes that all extension modules share. Every
/// way to those classes leads through here, which refuses a package built from other headers.
inline py::handle import_statekit() {
  return cached([] {
    py::object module = py::module_::import("statekit._native");
    const auto found = module.attr("_abi_tag").cast<std::string>();
    if (found != abi_tag()) {
      throw py::import_error(
          core::concat("this module was built for ", abi_tag(), ", but the statekit package for ",
                       found, "; rebuild it with the headers in statekit.get_include()"));
    }
    return module;
  });
}

/// For what reads Python's objects with no need of the package, perhaps in a module that declares
/// `py::mod_gil_not_used`. In a free-threaded build, the import turns the GIL on or raises.
inline void keep_gil_on() {
#ifdef Py_GIL_DISABLED
  import_statekit();
#endif
}

/// As `cached`, but the first module to ask makes the object for all, and the package keeps it.
template <AttributeName Name, class Make>
py::handle shared_by_modules(Make make) {
  return cached([&] {
    PyObject* members = PyModule_GetDict(import_statekit().ptr());
    if (PyDict_GetItem(members, interned<Name>()) == nullptr) {
      const py::object made = make();
      PyDict_SetDefault(members, interned<Name>(), made.ptr());
    }
    return checked(Py_XNewRef(PyDict_GetItem(members, interned<Name>())));
  });
}

}  // namespace detail
}  // namespace statekit::python
