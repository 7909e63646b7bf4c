// python.hpp: the pybind11 adaptor, and with it all of statekit.hpp.
#pragma once

// IWYU pragma: begin_exports
#include "statekit/python/bind.hpp"
#include "statekit/python/casters.hpp"
#include "statekit/python/data_converter.hpp"
#include "statekit/python/registry.hpp"
#include "statekit/statekit.hpp"
// IWYU pragma: end_exports
