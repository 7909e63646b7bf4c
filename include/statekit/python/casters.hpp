// casters.hpp: Value, Tensor and Shape as arguments and results of pybind11 functions.
#pragma once

#include <pybind11/pybind11.h>

#include "statekit/python/package/interface.hpp"
#include "statekit/python/pybind11/overriding_caster.hpp"  // IWYU pragma: export
#include "statekit/python/pybind11/own_class_casters.hpp"  // IWYU pragma: export
#include "statekit/python/tensor_casters.hpp"              // IWYU pragma: export

namespace pybind11::detail {

/// Takes any object; one that has no stored form travels as an opaque handle. Gives plain objects.
template <>
struct type_caster<statekit::Value> {
  PYBIND11_TYPE_CASTER(statekit::Value, const_name("typing.Any"));

  bool load(handle source, bool /*convert*/) {
    value = statekit::python::detail::package().value_with_opaques(source);
    return true;
  }

  static handle cast(const statekit::Value& state, return_value_policy /*policy*/,
                     handle /*parent*/) {
    return statekit::python::detail::package().plain_object_of(state).release();
  }
};

}  // namespace pybind11::detail
