// errors.hpp: statekit's C++ errors as Python's, and functions that Python calls directly.
#pragma once

#include <exception>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/core/error.hpp"
#include "statekit/python/pybind11/instances.hpp"

namespace statekit::python::detail {

inline py::object lenient_str(std::string_view text) {
  return checked(
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace"));
}

inline const char* error_class_name(const Error& error) {
  if (dynamic_cast<const core::MisfitError*>(&error) != nullptr) return "MisfitError";
  if (dynamic_cast<const DecodeError*>(&error) != nullptr) return "DecodeError";
  if (dynamic_cast<const EncodeError*>(&error) != nullptr) return "EncodeError";
  if (dynamic_cast<const ConversionError*>(&error) != nullptr) return "ConversionError";
  if (dynamic_cast<const NotFoundError*>(&error) != nullptr) return "NotFoundError";
  return "Error";
}

/// The Python exception that `error` was thrown for, or null.
inline py::object python_cause(const std::exception& error) {
  try {
    std::rethrow_if_nested(error);
  } catch (const py::error_already_set& cause) {
    return cause.value();
  } catch (const std::exception& cause) {
    return python_cause(cause);
  }
  return {};
}

/// Sets Python's error to the exception for `error`.
[[gnu::cold, gnu::noinline]] inline void raise_error(const Error& error) {
  const py::handle classes = cached([] { return py::module_::import("statekit._errors"); });
  const py::handle hints = cached([] { return py::module_::import("statekit._hints"); });
  const py::object message = hints.attr("in_python")(lenient_str(error.what()));
  py::object exception;
  if (const auto* io_error = dynamic_cast<const IoError*>(&error)) {
    const std::error_condition code = io_error->code().default_error_condition();
    const bool has_errno = code && code.category() == std::generic_category();
    exception = classes.attr("io_error")(has_errno ? py::cast(code.value()) : py::none(), message);
    if (const std::string& file = error.details().file; !file.empty()) {
      exception.attr("filename") = checked(
          PyUnicode_DecodeFSDefaultAndSize(file.data(), static_cast<Py_ssize_t>(file.size())));
    }
  } else {
    exception = classes.attr(error_class_name(error))(message);
  }
  exception.attr("path") = lenient_str(error.path());
  if (const auto offset = error.offset()) exception.attr("offset") = *offset;
  if (const py::object cause = python_cause(error)) exception.attr("__cause__") = cause;
  PyErr_SetObject(py::type::handle_of(exception).ptr(), exception.ptr());
}

/// Runs `action` as the body of a C API function. Its result, a `py::object` or a number, is passed
/// on; an exception is raised in Python, and gives null or -1. An action on a bound class names it
/// as `owner`, so that the translators of the module that bound it apply.
template <class Action>
auto guarded(Action&& action, const InstanceAccess* owner = nullptr) {
  constexpr bool gives_number = std::is_integral_v<std::invoke_result_t<Action>>;
  using Result = std::conditional_t<gives_number, std::invoke_result_t<Action>, PyObject*>;
  try {
    if constexpr (gives_number) {
      return std::forward<Action>(action)();
    } else {
      return py::object(std::forward<Action>(action)()).release().ptr();
    }
  } catch (...) {
    raise_in_python(owner);
  }
  if constexpr (gives_number) {
    return Result{-1};
  } else {
    return Result{nullptr};
  }
}

}  // namespace statekit::python::detail
