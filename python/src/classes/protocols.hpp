// protocols.hpp: repr, ==, copying and pickling, written once for all bound classes.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "arrays/arrays.hpp"
#include "classes/field_property.hpp"
#include "objects/held_objects.hpp"
#include "statekit/python/classes/detached.hpp"

namespace statekit::python::detail {

inline py::handle pickling_module() {
  return cached([] { return py::module_::import("statekit._pickling"); });
}

/// The message alone if there is nothing else; otherwise `(message, objects, storages, extra)`.
inline py::object pack_state(const DetachedState& state, const py::object& extra) {
  py::object message = bytes_object(core::chars_of(state.message()));
  if (state.attachments().empty() && extra.is_none()) return message;
  py::list objects;
  for (const Value& value : state.attachments().first(state.object_count())) {
    const py::handle object = held_object(value);
    if (!object)
      throw EncodeError(
          core::concat("expected state that can be stored, found ", core::describe_foreign(value)));
    objects.append(object);
  }
  py::list storages;
  for (const Value& value : state.attachments().subspan(state.object_count())) {
    const auto bytes = value.as<Tensor>();
    const auto address = reinterpret_cast<std::uintptr_t>(core::first_element(bytes));
    storages.append(attribute<"storage_for">(pickling_module())(wrap_tensor(bytes), address));
  }
  return py::make_tuple(message, py::tuple(objects), py::tuple(storages), extra);
}

/// Calls `read` with a reader of what `pack_state` made. Gives the extra part, or None.
template <class Read>
py::object unpack_state(py::handle state, Read read) {
  py::object extra = py::none();
  std::vector<Value> attachments;
  PyObject* message = state.ptr();
  if (PyTuple_CheckExact(message) && PyTuple_GET_SIZE(message) == 4) {
    const auto parts = py::reinterpret_borrow<py::tuple>(state);
    if (py::isinstance<py::tuple>(parts[1]) && py::isinstance<py::tuple>(parts[2])) {
      for (const py::handle object : parts[1]) attachments.push_back(opaque_of(object));
      for (const py::handle storage : parts[2]) {
        attachments.emplace_back(
            to_tensor(attribute<"tensor_in">(pickling_module())(storage).ptr()));
      }
      message = PyTuple_GET_ITEM(message, 0);
      extra = parts[3];
    }
  }
  if (!PyBytes_Check(message)) {
    throw DecodeError("expected the state that __getstate__ gives, found " + type_name_of(message));
  }
  read_detached(core::bytes_of(bytes_in(message)), attachments, [&](core::Reader& reader) {
    read(reader);
    return true;
  });
  return extra;
}

/// The instance's Python attributes, or None.
inline py::object python_state(const BoundClass& bound, py::handle self) {
  if (!may_have_python_state(self.ptr(), *bound.info)) return py::none();
  if (has_other_cpp_state(self.ptr(), *bound.info))
    throw EncodeError(unknown_cpp_state(self.ptr(), *bound.info));
  return attribute<"python_state">(classes_module())(self);
}

inline void set_python_state(py::handle self, const py::object& state) {
  if (!state.is_none()) attribute<"set_python_state">(pickling_module())(self, state);
}

inline py::object get_state(const BoundClass& bound, py::handle self) {
  const void* object = require_object(self.ptr(), *bound.info);
  const py::object extra = python_state(bound, self);
  return pack_state(DetachedState([&](core::Writer& writer) { bound.write(writer, object); }),
                    extra);
}

inline py::object set_state(const BoundClass& bound, py::handle self, py::handle state) {
  if (!is_instance(self.ptr(), bound.info->cls())) refuse_instance(self.ptr(), *bound.info);
  require_writable(self.ptr());
  set_python_state(
      self, unpack_state(state, [&](core::Reader& reader) { bound.restore(self.ptr(), reader); }));
  return py::none();
}

/// False if a subclass, or the user's own `def`, has replaced the method.
template <AttributeName Name>
bool is_generated(py::handle self) {
  PyObject* method = find_method(Py_TYPE(self.ptr()), interned<Name>());
  return method != nullptr && PyCapsule_CheckExact(PyCFunction_GET_SELF(method));
}

inline py::object reduce(const BoundClass& bound, py::handle self) {
  const py::handle type = py::type::handle_of(self);
  py::object state = is_generated<"__getstate__">(self) ? get_state(bound, self)
                                                        : attribute<"__getstate__">(self)();
  // An object that its own parts can point back to must exist before they are restored. But one
  // that exists refuses a `py::init` or a `py::pickle`, which another `__setstate__` may use.
  const bool starts_blank =
      bound.reset != nullptr && !PyBytes_Check(state.ptr()) && is_generated<"__setstate__">(self);
  const py::handle new_object =
      cached([] { return py::module_::import("copyreg").attr("__newobj__"); });
  py::object make = starts_blank ? attribute<"blank">(pickling_module())
                                 : py::reinterpret_borrow<py::object>(new_object);
  py::object arguments = checked(type.is(bound.info->cls()) ? Py_NewRef(bound.class_in_tuple)
                                                            : PyTuple_Pack(1, type.ptr()));
  py::object recipe = checked(PyTuple_New(3));
  PyTuple_SET_ITEM(recipe.ptr(), 0, make.release().ptr());
  PyTuple_SET_ITEM(recipe.ptr(), 1, arguments.release().ptr());
  PyTuple_SET_ITEM(recipe.ptr(), 2, state.release().ptr());
  return recipe;
}

/// Every protocol takes the same form.
inline py::object reduce_ex(const BoundClass& bound, py::handle self, py::handle /*protocol*/) {
  return is_generated<"__reduce__">(self) ? reduce(bound, self) : attribute<"__reduce__">(self)();
}

inline py::object shallow_copy(const BoundClass& bound, py::handle self) {
  const void* object = require_object(self.ptr(), *bound.info);
  const py::object extra = python_state(bound, self);
  py::object copy = instance_like(self.ptr(), *bound.info, bound.copy(object));
  set_python_state(copy, extra);
  return copy;
}

inline py::object deep_copy(const BoundClass& bound, py::handle self, py::handle memo) {
  if (!bound.has_shared_parts && !may_have_python_state(self.ptr(), *bound.info))
    return shallow_copy(bound, self);
  return attribute<"deep_copy">(pickling_module())(self, memo);
}

inline py::object represent(py::handle cls, py::handle self) {
  const BoundClass& bound = *find_bound(cls);
  return checked(
      guarded([&] { return lenient_str(bound.repr(require_object(self.ptr(), *bound.info))); },
              bound.info));
}

inline py::object compare(const BoundClass& bound, py::handle self, py::handle other) {
  const void* left = require_object(self.ptr(), *bound.info);
  const void* right = bound.info->address_in(other.ptr());
  if (right == nullptr) return py::reinterpret_borrow<py::object>(Py_NotImplemented);
  return py::bool_(bound.equal(left, right));
}

template <auto Method>
PyObject* call_method(PyObject* closure, PyObject* const* arguments, Py_ssize_t count) {
  constexpr bool unary = std::is_invocable_v<decltype(Method), const BoundClass&, py::handle>;
  const auto& bound = *static_cast<const BoundClass*>(context_of(closure));
  return guarded(
      [&] {
        if (count != (unary ? 1 : 2))
          throw py::type_error(unary ? "expected no argument" : "expected one argument");
        if constexpr (unary) {
          return Method(bound, arguments[0]);
        } else {
          return Method(bound, arguments[0], arguments[1]);
        }
      },
      bound.info);
}

/// A raw function, also because pybind11 would take `__setstate__` for a constructor, and ignore it
/// on an object that has a state.
inline void define_method(const BoundClass* bound, const std::string& hint, const char* name,
                          FastFunction function, std::string_view parameter,
                          std::string_view result) {
  const std::string signature =
      core::concat("(self: ", hint, parameter.empty() ? "" : ", ", parameter, ") -> ", result);
  bound->info->cls().attr(name) =
      checked(PyInstanceMethod_New(raw_function(name, signature, function, bound).ptr()));
}

inline void define_pickling(const BoundClass* bound) {
  if (bound->restore == nullptr) return;
  const std::string hint = qualified_name(bound->info->cls());
  const auto define = std::bind_front(&define_method, bound, hint);
  define("__getstate__", &call_method<get_state>, "", "object");
  define("__setstate__", &call_method<set_state>, "state: object", "None");
  define("__reduce__", &call_method<reduce>, "", "tuple[typing.Any, ...]");
  define("__reduce_ex__", &call_method<reduce_ex>, "protocol: typing.SupportsIndex",
         "tuple[typing.Any, ...]");
  define("__copy__", &call_method<shallow_copy>, "", hint);
  define("__deepcopy__", &call_method<deep_copy>, "memo: dict[int, typing.Any]", hint);
}

inline void define_protocols(const BoundClass* bound) {
  const py::handle cls = bound->info->cls();
  const std::string hint = qualified_name(cls);
  define_repr<represent>(cls, hint);
  define_method(bound, hint, "__eq__", &call_method<compare>, "other: object", "bool");
  cls.attr("__hash__") = py::none();
  define_pickling(bound);
}

}  // namespace statekit::python::detail
