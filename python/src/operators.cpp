// operators.cpp: the functions that `sk::python::def` makes, and how a call finds its overload.
#include <Python.h>
#include <structmember.h>

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "errors.hpp"
#include "operators/annotations.hpp"
#include "operators/attempt.hpp"
#include "operators/definition.hpp"

namespace statekit::python::detail {
namespace {

struct OperatorObject {
  PyObject base;
  vectorcallfunc call;
  PreparedOverload* first;  ///< Owned.
  PyObject* attributes;
  PyObject* weak_references;
};

OperatorObject& as_operator(PyObject* object) { return *reinterpret_cast<OperatorObject*>(object); }

/// The attempts that have failed, latest first.
struct Failures {
  const Attempt& attempt;
  const Failures* earlier;
};

[[noreturn, gnu::cold]] void refuse_call(const Failures& latest) {
  std::vector<const Attempt*> attempts;
  for (const Failures* at = &latest; at != nullptr; at = at->earlier)
    attempts.insert(attempts.begin(), &at->attempt);
  const std::string path = latest.attempt.prepared().spec.name + "()";
  std::string reason = "no overload takes these arguments";
  std::size_t number = 0;
  for (const Attempt* attempt : attempts) {
    const auto line = attribute<"line">(describe_overload(attempt->prepared())).cast<std::string>();
    try {
      attempt->throw_misfit();
    } catch (const ConversionError& error) {
      std::string_view why = error.what();
      if (why.starts_with(path + ": ")) why.remove_prefix(path.size() + 2);
      reason += core::concat("\n  ", ++number, ". ", line, "\n     ", why);
    }
  }
  throw ConversionError(ErrorDetails{.reason = std::move(reason), .path = path});
}

/// The failures stay on the stack, so that a call which fits a later overload allocates nothing.
// NOLINTNEXTLINE(misc-no-recursion): once for each overload.
PyObject* call_with_casts(const PreparedOverload& overload, const GivenArguments& given,
                          const Failures* earlier) {
  Attempt attempt(overload, given, true);
  if (PyObject* result = attempt.run(); attempt.fits()) return result;
  const Failures failures{attempt, earlier};
  if (!overload.next) refuse_call(failures);
  return call_with_casts(*overload.next, given, &failures);
}

/// The first overload that needs no cast, or else the first that fits with casts.
[[gnu::noinline]] PyObject* call_overloaded(const PreparedOverload& first,
                                            const GivenArguments& given) {
  for (const PreparedOverload* at = &first; at != nullptr; at = at->next.get()) {
    Attempt attempt(*at, given, false);
    if (PyObject* result = attempt.run(); attempt.fits()) return result;
  }
  return call_with_casts(first, given, nullptr);
}

template <bool IsMethod>
PyObject* call_operator(PyObject* callable, PyObject* const* values, std::size_t flagged_count,
                        PyObject* keywords) {
  try {
    const PreparedOverload& first = *as_operator(callable).first;
    GivenArguments given{nullptr, values,
                         static_cast<std::size_t>(PyVectorcall_NARGS(flagged_count)), keywords};
    if constexpr (IsMethod) {
      if (given.positional-- == 0)
        throw ConversionError(first.spec.name + "(): expected the object as the first argument");
      given.self = *given.values++;
    }
    if (first.next) return call_overloaded(first, given);
    Attempt attempt(first, given, true);
    PyObject* result = attempt.run();
    if (!attempt.fits()) attempt.throw_misfit();
    return result;
  } catch (...) {
    raise_in_python();
    return nullptr;
  }
}

/// What a function of `statekit._operators` makes of all the overloads.
template <AttributeName Name>
PyObject* describe_operator(PyObject* self, void* /*unused*/) {
  return guarded([&] {
    py::list overloads;
    for (const PreparedOverload* at = as_operator(self).first; at != nullptr; at = at->next.get())
      overloads.append(describe_overload(*at));
    return attribute<Name>(operators_module())(overloads);
  });
}

/// pickle stores a function by its name.
PyObject* reduce_operator(PyObject* self, PyObject* /*unused*/) {
  return PyObject_GetAttrString(self, "__qualname__");
}

PyObject* show_operator(PyObject* self) {
  return guarded([&] {
    return py::str("<operator {0.__module__}.{0.__qualname__}>").format(py::handle(self));
  });
}

/// A function has this too, as `inspect` and stub generators tell a routine by it.
template <bool IsMethod>
PyObject* bind_operator(PyObject* self, PyObject* instance, PyObject* /*type*/) {
  return IsMethod && instance != nullptr ? PyMethod_New(self, instance) : Py_NewRef(self);
}

void delete_operator(PyObject* self) {
  OperatorObject& object = as_operator(self);
  PyTypeObject* type = Py_TYPE(self);
  if (object.weak_references != nullptr) PyObject_ClearWeakRefs(self);
  delete object.first;
  Py_XDECREF(object.attributes);
  type->tp_free(self);
  Py_DECREF(type);
}

template <bool IsMethod>
py::object make_operator_type() {
  const auto offset = [](const char* name, std::size_t bytes) {
    return PyMemberDef{name, T_PYSSIZET, static_cast<Py_ssize_t>(bytes), READONLY, nullptr};
  };
  static std::array members{offset("__vectorcalloffset__", offsetof(OperatorObject, call)),
                            offset("__dictoffset__", offsetof(OperatorObject, attributes)),
                            offset("__weaklistoffset__", offsetof(OperatorObject, weak_references)),
                            PyMemberDef{}};
  static std::array getters{
      PyGetSetDef{"__doc__", &describe_operator<"docstring">, nullptr, nullptr, nullptr},
      PyGetSetDef{"__signature__", &describe_operator<"signature">, nullptr, nullptr, nullptr},
      PyGetSetDef{"__dict__", &PyObject_GenericGetDict, nullptr, nullptr, nullptr}, PyGetSetDef{}};
  static std::array methods{PyMethodDef{"__reduce__", &reduce_operator, METH_NOARGS, nullptr},
                            PyMethodDef{}};
  std::array slots{PyType_Slot{Py_tp_call, reinterpret_cast<void*>(&PyVectorcall_Call)},
                   PyType_Slot{Py_tp_descr_get, reinterpret_cast<void*>(&bind_operator<IsMethod>)},
                   PyType_Slot{Py_tp_dealloc, reinterpret_cast<void*>(&delete_operator)},
                   PyType_Slot{Py_tp_repr, reinterpret_cast<void*>(&show_operator)},
                   PyType_Slot{Py_tp_members, members.data()},
                   PyType_Slot{Py_tp_getset, getters.data()},
                   PyType_Slot{Py_tp_methods, methods.data()},
                   PyType_Slot{}};
  constexpr unsigned flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL |
                             Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION |
                             (IsMethod ? Py_TPFLAGS_METHOD_DESCRIPTOR : 0);
  PyType_Spec spec{IsMethod ? "statekit.operator_method" : "statekit.operator",
                   sizeof(OperatorObject), 0, flags, slots.data()};
  return checked(PyType_FromSpec(&spec));
}

template <bool IsMethod>
py::object new_operator(std::unique_ptr<PreparedOverload> first) {
  auto* type =
      reinterpret_cast<PyTypeObject*>(cached([] { return make_operator_type<IsMethod>(); }).ptr());
  py::object made = checked(type->tp_alloc(type, 0));
  as_operator(made.ptr()).call = &call_operator<IsMethod>;
  as_operator(made.ptr()).first = first.release();
  return made;
}

}  // namespace

bool is_operator(py::handle object) {
  return Py_TYPE(object.ptr())->tp_dealloc == &delete_operator;
}

void define_operator(py::handle scope, std::unique_ptr<Overload> overload) {
  const bool is_method = overload->is_method;
  auto prepared = std::make_unique<PreparedOverload>(std::move(overload));
  const std::string name = prepared->spec.name;
  const bool in_class = PyType_Check(scope.ptr());
  const py::object module = scope.attr(in_class ? "__module__" : "__name__");
  const py::str qualified(in_class ? scope.attr("__qualname__").cast<std::string>() + "." + name
                                   : name);
  const py::object known = scope.attr("__dict__").attr("get")(name);
  if (known.is_none()) {
    const py::object made =
        (is_method ? new_operator<true> : new_operator<false>)(std::move(prepared));
    made.attr("__name__") = name;
    made.attr("__qualname__") = qualified;
    made.attr("__module__") = module;
    scope.attr(name.c_str()) = made;
    return;
  }
  if (!is_operator(known) || !module.equal(known.attr("__module__")) ||
      !qualified.equal(known.attr("__qualname__")) ||
      as_operator(known.ptr()).first->overload->is_method != is_method) {
    throw Error(ErrorDetails{
        .reason = core::concat("the name is taken by ", py::repr(known).cast<std::string>()),
        .path = name + "()",
        .hint = "def adds overloads only to what def has made there"});
  }
  PreparedOverload* last = as_operator(known.ptr()).first;
  while (last->next) last = last->next.get();
  last->next = std::move(prepared);
}

}  // namespace statekit::python::detail
