// bound_state.hpp: what an instance of a bound class holds, as objects of no class.
#pragma once

#include <pybind11/pybind11.h>

#include "objects/bound_objects.hpp"
#include "objects/conversion.hpp"

namespace statekit::python::detail {

/// Its records are `Record`s, and its tensors are shared. `native` is the capsule of its class.
inline py::object bound_state(py::handle instance, const py::capsule& native) {
  const BoundClass& bound = *native.get_pointer<const BoundClass>();
  core::WalkContext context(core::Activity::Converting, Limits().max_depth);
  core::ValueBuilder builder(context);
  bound.build(builder, require_object(instance.ptr(), *bound.info));
  return object_of(builder.take(), {.classes = false});
}

}  // namespace statekit::python::detail
