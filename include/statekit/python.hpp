// python.hpp: the pybind11 adaptor, and with it all of statekit.hpp.
#pragma once

#include "statekit/core/base/cpp20.hpp"

// pybind11's types are hidden, so without -fvisibility=hidden g++ warns of each class that has one.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wattributes"
// IWYU pragma: begin_exports
#include "statekit/python/bind.hpp"
#include "statekit/python/casters.hpp"
#include "statekit/python/data_converter.hpp"
#include "statekit/python/def.hpp"
#include "statekit/python/registry.hpp"
#include "statekit/statekit.hpp"
// IWYU pragma: end_exports
#pragma GCC diagnostic pop
