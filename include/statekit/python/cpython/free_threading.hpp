// free_threading.hpp: statekit's objects rely on the GIL, also where CPython can run without it.
#pragma once

#include <Python.h>

namespace statekit::python::detail {

/// For a module that is being imported, and has not declared that it needs no GIL. CPython has then
/// turned the GIL on for good, unless it was told not to. False, with an `ImportError` set, if so.
inline bool require_gil() noexcept {
#ifdef Py_GIL_DISABLED
  PyObject* ask = PySys_GetObject("_is_gil_enabled");
  PyObject* answer = ask != nullptr ? PyObject_CallNoArgs(ask) : nullptr;
  const bool is_enabled = answer == Py_True;
  Py_XDECREF(answer);
  if (!is_enabled) {
    PyErr_SetString(PyExc_ImportError,
                    "statekit needs the GIL, which is turned off; "
                    "run Python without PYTHON_GIL=0 and -X gil=0");
  }
  return is_enabled;
#else
  return true;
#endif
}

}  // namespace statekit::python::detail
