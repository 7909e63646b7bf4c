// arguments.hpp: the arguments of an operator that are of no exact built-in type.
#pragma once

#include <optional>

#include <pybind11/pybind11.h>

#include "host/host_conversion.hpp"
#include "live/handles.hpp"
#include "objects/held_objects.hpp"
#include "statekit/python/objects/arguments.hpp"

namespace statekit::python::detail {

inline Kind kind_of_argument(py::handle argument) {
  PyObject* object = argument.ptr();
  if (is_tensor_object(object)) return Kind::Tensor;
  if (PyTuple_Check(object)) return Kind::Tuple;
  if (PyList_Check(object)) return Kind::List;
  if (const Value* wrapped = value_in(object)) return wrapped->kind();
  if (const Place* place = place_in(object);
      place != nullptr && place->type().role == Role::Sequence)
    return Kind::List;
  if (is_future(argument) || is_stub(argument, AttributeProbe(argument))) return Kind::Deferred;
  if (is_array(object)) return Kind::Tensor;
  if (PyUnicode_Check(object)) return Kind::Str;
  if (PyFloat_Check(object)) return Kind::Float;
  return PyLong_Check(object) ? Kind::Int : numpy_scalar_kind(argument);
}

inline Value value_of_argument(py::handle argument, Kind kind) {
  try {
    if (kind == Kind::Tensor && is_array(argument.ptr())) return to_tensor(argument.ptr());
  } catch (const ConversionError&) {
    return opaque_of(argument);
  }
  return convert_object(default_setup(), argument, false);
}

inline std::optional<Value> dtype_of_argument(py::handle argument) {
  const Value* wrapped = value_in(argument.ptr());
  return wrapped != nullptr ? core::ArgumentSource<Value>::dtype(*wrapped)
                            : dtype_value(argument, true);
}

/// A tensor or, unless it `waits`, a deferred value; empty for anything else.
inline std::optional<Value> convert_tensor(const SharedSetup& setup, py::handle object,
                                           bool waits) {
  const auto fits = [](Kind kind) { return kind == Kind::Tensor || kind == Kind::Deferred; };
  const Kind kind = PythonArguments::kind(object);
  if (!fits(kind) && (kind != Kind::Opaque || setup->converters.empty())) return std::nullopt;
  Value value = convert_object(setup, object, false);
  if (waits && value.kind() == Kind::Deferred) value = wait_unlocked(value);
  return fits(value.kind()) ? std::optional(std::move(value)) : std::nullopt;
}

}  // namespace statekit::python::detail
