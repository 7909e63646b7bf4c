// definition.hpp: what the rest of the package needs of operators.cpp.
#pragma once

#include <memory>

#include <pybind11/pybind11.h>

#include "statekit/python/package/interface.hpp"

namespace statekit::python::detail {

/// Makes the operator in a module or a class, or adds to the one that has its name there. It first
/// checks that the function suits the signature.
void define_operator(py::handle scope, std::unique_ptr<Overload> overload);

/// Whether `define_operator` made the object.
bool is_operator(py::handle object);

}  // namespace statekit::python::detail
