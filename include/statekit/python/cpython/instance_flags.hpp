// instance_flags.hpp: a bit of our own on an instance, whose layout is pybind11's.
#pragma once

#include <pybind11/pybind11.h>

#include "statekit/python/cpython/imports.hpp"

namespace statekit::python::detail {

/// A mark is a weak reference whose callback is the function that all modules share under `Name`.
/// It owns itself until that is called. Most instances have no weak references, so asking is cheap.
template <AttributeName Name>
class InstanceFlag {
 public:
  static bool is_on(PyObject* instance) {
    return first_reference(instance) != nullptr && find(instance) != nullptr;
  }

  static void put_on(PyObject* instance) {
    if (!is_on(instance)) checked(PyWeakref_NewRef(instance, callback())).release();
  }

  static void take_off(PyObject* instance) { Py_XDECREF(find(instance)); }

 private:
  static PyWeakReference* first_reference(PyObject* instance) {
    return *reinterpret_cast<PyWeakReference**>(reinterpret_cast<char*>(instance) +
                                                Py_TYPE(instance)->tp_weaklistoffset);
  }

  [[gnu::noinline]] static PyWeakReference* find(PyObject* instance) {
    const PyObject* wanted = callback();
    PyWeakReference* reference = first_reference(instance);
    while (reference != nullptr && reference->wr_callback != wanted) reference = reference->wr_next;
    return reference;
  }

  static PyObject* drop(PyObject* /*self*/, PyObject* reference) {
    Py_DECREF(reference);
    Py_RETURN_NONE;
  }

  static PyObject* callback() {
    static PyMethodDef definition{"drop_mark", &drop, METH_O, nullptr};
    return shared_by_modules<Name>([] { return checked(PyCFunction_New(&definition, nullptr)); })
        .ptr();
  }
};

/// On a copy of what C++ holds, and on an object that Python has reached only as const.
using Frozen = InstanceFlag<"_frozen">;

}  // namespace statekit::python::detail
