// methods.hpp: keeps the methods that a user adds to a bound class from silently doing nothing.
// pybind11 ignores a second `__init__`, and knows nothing of frozen copies.
#pragma once

#include <cstddef>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>

#include <pybind11/pybind11.h>

#include "classes/calls.hpp"
#include "classes/signatures.hpp"
#include "classes/snapshot.hpp"
#include "objects/bound_objects.hpp"

namespace statekit::python::detail {

/// A pybind11 function whose entry point is replaced. It stays the same object, so that `def` can
/// add overloads to it.
class GuardedMethod {
 public:
  /// Does nothing unless `function` is pybind11's. A guarded one lives as long as the process.
  static void guard(py::handle function, const BoundClass& bound, bool initialises) {
    if (PyInstanceMethod_Check(function.ptr()))
      function = PyInstanceMethod_GET_FUNCTION(function.ptr());
    if (!is_pybind11_function(function.ptr(), bound.info->type)) return;
    PyMethodDef& definition = *reinterpret_cast<PyCFunctionObject*>(function.ptr())->m_ml;
    const GuardedMethod guarded(function.ptr(), definition.ml_meth, bound, initialises);
    if (!all().try_emplace(PyCFunction_GET_SELF(function.ptr()), guarded).second) return;
    function.inc_ref();
    definition.ml_meth = (definition.ml_flags & METH_FASTCALL) != 0
                             ? function_cast<PyCFunction>(&enter_with_array)
                             : function_cast<PyCFunction>(&enter_with_tuple);
  }

 private:
  GuardedMethod(PyObject* function, PyCFunction original, const BoundClass& bound, bool initialises)
      : function_(function), original_(original), bound_(&bound), initialises_(initialises) {}

  /// By the object that pybind11 passes to the function's entry point.
  static std::unordered_map<PyObject*, GuardedMethod>& all() {
    static auto* const methods = new std::unordered_map<PyObject*, GuardedMethod>();
    return *methods;
  }

  /// Versions differ, so it is compared with one that pybind11 gave the class.
  static bool is_pybind11_function(PyObject* function, PyTypeObject* cls) {
    if (!PyCFunction_Check(function) || PyCFunction_GET_SELF(function) == nullptr) return false;
    const py::handle sample = find_method(cls, interned<"_pybind11_conduit_v1_">());
    return sample && PyCFunction_GET_FLAGS(function) == PyCFunction_GET_FLAGS(sample.ptr()) &&
           std::strcmp(Py_TYPE(PyCFunction_GET_SELF(function))->tp_name,
                       Py_TYPE(PyCFunction_GET_SELF(sample.ptr()))->tp_name) == 0;
  }

  static PyObject* enter_with_array(PyObject* record, PyObject* const* arguments, Py_ssize_t count,
                                    PyObject* keywords) {
    const GuardedMethod& method = all().find(record)->second;
    const std::span positional(arguments, static_cast<std::size_t>(count));
    return method.run(
        positional, [&] { return SpreadCall(positional.subspan(1), keywords); },
        [&] {
          return function_cast<decltype(&enter_with_array)>(method.original_)(record, arguments,
                                                                              count, keywords);
        });
  }

  static PyObject* enter_with_tuple(PyObject* record, PyObject* args, PyObject* kwargs) {
    const GuardedMethod& method = all().find(record)->second;
    const std::span<PyObject* const> positional(PySequence_Fast_ITEMS(args),
                                                static_cast<std::size_t>(Py_SIZE(args)));
    const auto spread = [&] {
      SpreadCall call(positional.subspan(1), nullptr);
      if (kwargs != nullptr) call.kwargs = py::reinterpret_borrow<py::dict>(kwargs);
      return call;
    };
    return method.run(positional, spread, [&] {
      return function_cast<PyCFunctionWithKeywords>(method.original_)(record, args, kwargs);
    });
  }

  /// `spread` gives the arguments after the instance, and `call` runs pybind11's own entry point.
  template <class Spread, class Call>
  PyObject* run(std::span<PyObject* const> positional, Spread spread, Call call) const {
    const InstanceAccess& info = *bound_->info;
    if (positional.empty() || !is_instance(positional[0], info.cls())) return call();
    PyObject* self = positional[0];
    return guarded(
        [&] {
          if (initialises_) return initialise(self, spread, call);
          if (info.casts_blanks && info.is_blank(self)) refuse_blank();
          if (!Frozen::is_on(self)) [[likely]]
            return py::reinterpret_steal<py::object>(call());
          const Snapshot snapshot(self);
          const py::object result = checked(call());
          snapshot.require_unchanged();
          return py::object(result);
        },
        &info);
  }

  template <class Spread, class Call>
  py::object initialise(PyObject* self, Spread spread, Call call) const {
    const Constructor* constructor = bound_->constructor;
    const bool has_generated = constructor != nullptr && constructor->function == function_;
    const auto generated = [&](bool overriding = false) {
      const SpreadCall arguments = spread();
      return make_object(*constructor, arguments.args, arguments.kwargs, overriding);
    };
    if (!bound_->info->is_blank(self)) {
      if (!has_generated) refuse_second_initialisation(self);
      give_object(*bound_, self, generated());
      return py::none();
    }
    // As an overload, the generated constructor is not told the instance's class.
    if (has_generated && constructor->make_overriding != nullptr &&
        Py_TYPE(self) != bound_->info->type) {
      try {
        bound_->info->install(self, generated(true));
        return py::none();
      } catch (const ConversionError&) {
        if (!constructor->has_overloads) throw;
      }
    }
    if (PyObject* result = call()) return py::reinterpret_steal<py::object>(result);
    const py::error_already_set error;
    // If no overload fits, the generated one says why better than a list of signatures does.
    if (has_generated && error.type().is(py::handle(PyExc_TypeError)) &&
        py::str(error.value()).cast<std::string>().starts_with("__init__(): incompatible")) {
      generated();
    }
    throw error;  // NOLINT(*-throw-by-value-catch-by-reference)
  }

  PyObject* function_;
  PyCFunction original_;
  const BoundClass* bound_;
  bool initialises_;
};

/// From the metaclass of each version of pybind11 to ours over it.
inline py::handle metaclasses() {
  return cached([] { return py::dict(); });
}

/// Sees all that is defined on a bound class.
inline int set_class_attribute(PyObject* cls, PyObject* name, PyObject* value) {
  PyObject* base = nullptr;
  PyObject* ours = nullptr;
  for (Py_ssize_t at = 0; PyDict_Next(metaclasses().ptr(), &at, &base, &ours) != 0;) {
    if (is_instance(cls, ours)) break;
  }
  if (reinterpret_cast<PyTypeObject*>(base)->tp_setattro(cls, name, value) != 0) return -1;
  return guarded([&] {
    const BoundClass* bound = value != nullptr ? find_bound(py::handle(cls)) : nullptr;
    if (bound == nullptr) return 0;
    const std::string_view text = utf8_of(name);
    if (text == "__init__" && bound->constructor != nullptr) {
      bound->constructor->has_overloads = true;
      hide_signature(bound->constructor->function);
    }
    if (PyInstanceMethod_Check(value)) {
      GuardedMethod::guard(value, *bound, text == "__init__" || text == "__setstate__");
    } else if (Py_TYPE(value) == &PyProperty_Type) {
      GuardedMethod::guard(attribute<"fget">(value), *bound, false);
      GuardedMethod::guard(attribute<"fset">(value), *bound, false);
    }
    return 0;
  });
}

/// pybind11's metaclass, but one that guards methods and honours the `tp_vectorcall` of its
/// classes.
inline py::handle metaclass_over(PyTypeObject* metaclass) {
  const py::handle base = reinterpret_cast<PyObject*>(metaclass);
  if (const py::handle known = PyDict_GetItem(metaclasses().ptr(), base.ptr())) return known;
  const py::handle type_of_types = reinterpret_cast<PyObject*>(&PyType_Type);
  const py::dict members;
  members["__module__"] = attribute<"__name__">(import_statekit());
  const py::object made = type_of_types("_Metaclass", py::make_tuple(base), members);
  auto* type = reinterpret_cast<PyTypeObject*>(made.ptr());
  type->tp_vectorcall_offset = offsetof(PyTypeObject, tp_vectorcall);
  type->tp_flags |= Py_TPFLAGS_HAVE_VECTORCALL;
  type->tp_setattro = &set_class_attribute;
  return PyDict_SetDefault(metaclasses().ptr(), base.ptr(), made.ptr());
}

}  // namespace statekit::python::detail
