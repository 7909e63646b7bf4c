// tensor_casters.hpp: Tensor and Shape as arguments and results of pybind11 functions.
#pragma once

#include <pybind11/pybind11.h>

#include "statekit/python/objects/tensor_object.hpp"
#include "statekit/python/pybind11/own_class_casters.hpp"
#include "statekit/tensor/tensor.hpp"

namespace pybind11::detail {

/// Takes any array, without copying where its layout allows, and gives a `statekit.Tensor`.
template <>
struct type_caster<statekit::Tensor> {
  PYBIND11_TYPE_CASTER(statekit::Tensor, io_name("statekit.TensorLike", "statekit.Tensor"));

  /// An array that cannot be a tensor raises the reason, rather than a list of signatures.
  bool load(handle source, bool convert) {
    namespace adaptor = statekit::python::detail;
    if (!(convert ? adaptor::package().is_array(source.ptr())
                  : adaptor::is_tensor_object(source.ptr()))) {
      return false;
    }
    value = adaptor::package().to_tensor(source.ptr(), false);
    return true;
  }

  static handle cast(const statekit::Tensor& tensor, return_value_policy /*policy*/,
                     handle /*parent*/) {
    return statekit::python::detail::wrap_tensor(tensor).release();
  }
};

/// Takes any sequence of integers, and gives a `statekit.Shape`.
template <>
struct type_caster<statekit::Shape> {
  PYBIND11_TYPE_CASTER(statekit::Shape,
                       io_name("collections.abc.Sequence[typing.SupportsIndex]", "statekit.Shape"));

  bool load(handle source, bool convert) {
    const bool is_builtin = PyTuple_Check(source.ptr()) || PyList_Check(source.ptr());
    if (!is_builtin && (!convert || PySequence_Check(source.ptr()) == 0)) return false;
    try {
      value = statekit::python::detail::package().to_shape(source.ptr());
      return true;
    } catch (const statekit::ConversionError&) {
      return false;
    }
  }

  static handle cast(const statekit::Shape& shape, return_value_policy /*policy*/,
                     handle /*parent*/) {
    return statekit::python::detail::from_shape(shape).release();
  }
};

}  // namespace pybind11::detail
