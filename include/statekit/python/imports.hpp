// imports.hpp: pybind11, under the name `statekit::python::py`.
#pragma once

#include "statekit/python/cpython/imports.hpp"  // IWYU pragma: export
