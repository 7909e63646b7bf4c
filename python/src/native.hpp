// native.hpp: the parts of the extension module `statekit._native`.
#pragma once

#include <pybind11/pybind11.h>

namespace statekit::python::detail {

void define_tensor_enums(pybind11::module_& module);

/// Adds `Shape` and `Tensor`.
void define_tensor(pybind11::module_& module);

}  // namespace statekit::python::detail
