// nanobind.hpp: the nanobind adaptor. It needs neither pybind11 nor the statekit package.
#pragma once

#include "statekit/nanobind/bind.hpp"     // IWYU pragma: export
#include "statekit/nanobind/casters.hpp"  // IWYU pragma: export
#include "statekit/statekit.hpp"          // IWYU pragma: export
