// registry.hpp: bindings that register themselves from any source file of a module.
#pragma once

#include <pybind11/pybind11.h>

#include "statekit/python/errors.hpp"
#include "statekit/python/pybind11/definitions.hpp"

namespace statekit::python {

/// Runs this module's `STATEKIT_PYBIND_DEFINE`s in the order of their names, each after those that
/// it lists. A repeated name, a missing predecessor or a cycle is an `ImportError`, before any
/// runs.
[[gnu::visibility("hidden")]] inline void define_all(py::module_& module) {
  register_errors();
  const detail::DefinitionOrder sorted(detail::definitions());
  for (const detail::Definition* definition : sorted.order()) definition->define(module);
}

}  // namespace statekit::python

#define STATEKIT_DETAIL_PASTE(left, right) left##right
#define STATEKIT_DETAIL_JOIN(left, right) STATEKIT_DETAIL_PASTE(left, right)

/// Registers a function for `define_all` to run. Write
/// `STATEKIT_PYBIND_DEFINE(Layer, [](py::module_& m) { ... }, "Base");` at namespace scope. The
/// name is a word or a string; the strings after the function name the bindings that must run
/// first.
#define STATEKIT_PYBIND_DEFINE(name, ...)                                                      \
  [[maybe_unused]] static const bool STATEKIT_DETAIL_JOIN(statekit_definition_, __COUNTER__) = \
      ::statekit::python::detail::add_definition(#name, __VA_ARGS__)
