// public_api.hpp: what the bindings need of pybind11, through its documented interface alone.
#pragma once

#include <exception>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include <pybind11/pybind11.h>

#include "statekit/python/cpython/instance_flags.hpp"
#include "statekit/python/pybind11/instance_access.hpp"

namespace statekit::python::detail::public_api {

/// Null unless some module has made a `py::class_` for the type.
template <class T>
py::handle find_class() {
  try {
    if constexpr (!std::is_enum_v<T>) return py::type::of<T>();
  } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): that is how it says so.
  }
  return {};
}

/// The Python class of the enum that has this member, or null.
template <class E>
py::handle find_enum(E member) {
  const py::object cast = py::cast(member);
  if (!cast) PyErr_Clear();
  return cast ? py::type::handle_of(cast) : py::handle();
}

/// Modules share classes if and only if this is the same for them.
inline PyTypeObject* default_metaclass() {
  struct Sample {};
  return Py_TYPE(cached([] {
                   return py::class_<Sample>(checked(PyModule_New("statekit")), "Sample",
                                             py::module_local());
                 }).ptr());
}

/// Sets Python's error from the exception that is being handled, as the module's functions do.
inline void raise_current_exception() {
  const py::cpp_function rethrow(
      [thrown = std::current_exception()] { std::rethrow_exception(thrown); });
  Py_XDECREF(PyObject_CallNoArgs(rethrow.ptr()));
}

/// The documented interface cannot keep a blank instance from a plain pybind11 function, so this
/// keeps the class's methods from the instance. The address of a blank one leads to no instance.
template <class T>
  requires(!std::is_polymorphic_v<T>)
void guard_against_blanks() {
  const py::handle cls = py::type::of<T>();
  const auto get = [cls](py::handle self, const py::str& name) {
    if (cls.attr("__dict__").contains(name) && !std::string(name).starts_with("__") &&
        !py::cast(self.cast<T*>(), py::return_value_policy::reference).is(self)) {
      refuse_blank();
    }
    return checked(PyObject_GenericGetAttr(self.ptr(), name.ptr()));
  };
  cls.attr("__getattribute__") = py::cpp_function(get, py::is_method(cls));
}

/// Nor has it one to add a trampoline to a class that exists.
template <class T, class Derived>
void add_alias() {}

/// Tells a blank instance from one that refers to an object; neither has a holder.
using MadeByNew = InstanceFlag<"_made_by_new">;

inline void mark_what_new_makes(py::handle cls) {
  auto* root = reinterpret_cast<PyTypeObject*>(cls.ptr());
  while (root->tp_base != &PyBaseObject_Type) root = root->tp_base;
  const auto make = [cls, root](const py::args& args, const py::kwargs& /*kwargs*/) {
    if (args.empty() || !PyType_Check(args[0].ptr()) ||
        PyType_IsSubtype(reinterpret_cast<PyTypeObject*>(args[0].ptr()),
                         reinterpret_cast<PyTypeObject*>(cls.ptr())) == 0) {
      throw py::type_error("expected the class or a subclass as the first argument of __new__");
    }
    py::object instance =
        checked(root->tp_new(reinterpret_cast<PyTypeObject*>(args[0].ptr()), args.ptr(), nullptr));
    MadeByNew::put_on(instance.ptr());
    return instance;
  };
  cls.attr("__new__") = py::staticmethod(py::cpp_function(make, py::name("__new__")));
}

template <class T>
class Class final : public InstanceAccess {
  using Holder = std::shared_ptr<T>;

 public:
  /// Only a constructor can give an instance its object, so one is defined and taken away again.
  explicit Class(py::handle cls) : InstanceAccess(cls, typeid(T)) {
    typed().def(py::init([](const py::capsule& given) { return *given.get_pointer<Holder>(); }));
    adopt_ = cls.attr("__init__");
    py::delattr(cls, "__init__");
    mark_what_new_makes(cls);
    casts_blanks = true;
  }

  void* address_in(PyObject* object) const override {
    if (!is_instance(object, cls())) return nullptr;
    if (is_blank(object)) refuse_blank();
    return py::handle(object).cast<T*>();
  }

  std::shared_ptr<void> holder_in(PyObject* instance) const override {
    try {
      return py::handle(instance).cast<Holder>();
    } catch (const py::cast_error&) {
      return nullptr;
    }
  }

  bool is_blank(PyObject* instance) const override {
    if (!is_instance(instance, cls())) refuse_instance(instance, *this);
    return MadeByNew::is_on(instance) && !holder_in(instance);
  }

  void install(PyObject* instance, std::shared_ptr<void>&& object) const override {
    if (!is_nearest_class(instance)) refuse_instance(instance, *this);
    const Holder holder = std::static_pointer_cast<T>(std::move(object));
    adopt_(py::handle(instance), py::capsule(&holder));
  }

  py::object create(std::shared_ptr<void>&& object) const override {
    return instance_for(std::move(object));
  }

  /// The order of overloads is not known here, so each call of a class goes through pybind11.
  bool is_first_overload(PyObject* /*function*/, const void* /*overload*/) const override {
    return false;
  }

  void raise_current_exception() const override { public_api::raise_current_exception(); }

  py::object instance_for(std::shared_ptr<void>&& object) const override {
    T* address = static_cast<T*>(object.get());
    if (!is_unaware_of_owner(address)) return py::cast(std::static_pointer_cast<T>(object));
    // A new owner makes itself known. The object keeps its deleter, which must therefore let go.
    return py::cast(
        Holder(address, [owner = std::move(object)](T* /*member*/) mutable { owner.reset(); }));
  }

  /// Makes `make(args, kwargs)`, which gives the object, the `__init__` that `signature` describes.
  template <class Make>
  const void* define_constructor(const std::string& signature, Make make) const {
    const std::string doc = "__init__" + signature + "\n";
    py::options options;
    options.disable_function_signatures();
    typed().def(py::init([make](const py::args& args, const py::kwargs& kwargs) {
                  return std::static_pointer_cast<T>(make(args, kwargs));
                }),
                doc.c_str());
    return nullptr;
  }

 private:
  [[nodiscard]] auto typed() const { return py::reinterpret_borrow<py::class_<T, Holder>>(cls()); }

  [[nodiscard]] bool is_nearest_class(PyObject* instance) const {
    for (const py::handle base : py::handle(Py_TYPE(instance)->tp_mro)) {
      auto* other = reinterpret_cast<PyTypeObject*>(base.ptr());
      if (other != type && is_cpp_class(other) && PyType_IsSubtype(other, type) != 0) return false;
    }
    return true;
  }

  py::object adopt_;
};

}  // namespace statekit::python::detail::public_api
