// state_dict.cpp: the state dict of a module that was loaded as a record.
#include "statekit/formats/torch/state_dict.hpp"

#include <optional>

#include <pybind11/pybind11.h>

#include "arrays/numpy_arrays.hpp"
#include "objects/conversion.hpp"
#include "statekit/python/registry.hpp"

namespace statekit::python::detail {
namespace {

/// None if `module` is none. The tensors view the module's, and are of the same library.
py::object state_dict(py::handle module) {
  bool met_torch = false;
  bool met_numpy = false;
  const auto notice_numpy = [&](py::handle object) {
    met_numpy = met_numpy || is_instance(object.ptr(), ndarray_type());
    return std::optional<Value>();
  };
  const std::optional<Value> state = formats::detail::state_dict_of(
      value_of(module, {.opaque = true, .met_torch = &met_torch, .intercept = notice_numpy}));
  if (!state) return py::none();
  const TensorStyle style = met_torch   ? TensorStyle::Torch
                            : met_numpy ? TensorStyle::NumPy
                                        : TensorStyle::Statekit;
  return object_of(*state, {.tensors = style, .only_views = true});
}

STATEKIT_PYBIND_DEFINE(state_dict,
                       [](py::module_& module) { module.def("_state_dict", &state_dict); });

}  // namespace
}  // namespace statekit::python::detail
