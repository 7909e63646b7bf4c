// errors.hpp: statekit's errors as Python's built-in ones.
#pragma once

#include <nanobind/nanobind.h>

#include <exception>
#include <string_view>

#include "statekit/core/error.hpp"

#ifdef NB_FREE_THREADED
#error "statekit: bound objects rely on the GIL, so build this module without FREE_THREADED"
#endif

namespace statekit::nanobind {
namespace nb = ::nanobind;
}

namespace statekit::nanobind::detail {

namespace core = statekit::detail;

/// Takes over a new reference from the C API, or throws the error that null stands for.
inline nb::object owned(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

inline nb::str str_of(std::string_view text) { return nb::str(text.data(), text.size()); }

inline void set_error(const std::exception& error) noexcept {
  PyObject* cls = PyExc_RuntimeError;
  if (dynamic_cast<const ConversionError*>(&error) != nullptr) cls = PyExc_TypeError;
  if (dynamic_cast<const DecodeError*>(&error) != nullptr) cls = PyExc_ValueError;
  if (dynamic_cast<const EncodeError*>(&error) != nullptr) cls = PyExc_ValueError;
  if (dynamic_cast<const NotFoundError*>(&error) != nullptr) cls = PyExc_KeyError;
  if (dynamic_cast<const IoError*>(&error) != nullptr) cls = PyExc_OSError;
  PyErr_Format(cls, "%s", error.what());  // It replaces what is not UTF-8.
}

inline void translate_error(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    set_error(error);
  }
}

/// For a caster's `from_python`, which may only say yes or no.
template <class Action>
bool succeeds(Action action) noexcept {
  try {
    action();
    return true;
  } catch (const std::exception&) {
    return false;
  }
}

/// For a caster's `from_cpp`: a new reference, or null with Python's error set.
template <class Make>
nb::handle result_of(Make make) noexcept {
  try {
    return make().release();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const std::exception& error) {
    set_error(error);
  }
  return {};
}

}  // namespace statekit::nanobind::detail
