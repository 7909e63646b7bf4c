// walk_options.hpp: how a walk over Python objects treats what is not plain data.
#pragma once

#include <functional>
#include <optional>

#include <pybind11/pybind11.h>

#include "statekit/python/cpython/imports.hpp"
#include "statekit/value/value.hpp"

namespace statekit::python::detail {

struct WalkOptions {
  /// Copies device tensors to the host.
  bool to_host = false;
  /// Carries what has no stored form as an opaque object, instead of refusing it.
  bool opaque = false;
  Limits limits{};
  /// Keeps what only Python needs, such as a dict's class, in notes.
  bool notes = true;
  /// Gives a long str or bytes an identity, for a format that stores it once.
  bool shares_text = false;
  /// Is set if the walk meets a torch tensor.
  bool* met_torch = nullptr;
  /// Sees each object that is no exact str, int, float, bool, None, bytes, list, tuple or dict, and
  /// may give its Value.
  std::function<std::optional<Value>(py::handle)> intercept{};
  /// Sees those objects first, and may give another to walk in its place, one level down.
  std::function<py::object(py::handle)> substitute{};
  /// Sees the Value of each dataclass, named tuple and enum member, and gives the one to keep.
  std::function<Value(Value, py::handle)> finish{};
};

}  // namespace statekit::python::detail
