// options.hpp: the keywords of load and save, which _io.py has checked, as C++ options.
#pragma once

#include <cstddef>
#include <cstdint>

#include <pybind11/pybind11.h>

#include "statekit/python/builder.hpp"

namespace statekit::python::detail {

/// From a `statekit.Limits`.
inline Limits to_limits(py::handle limits) {
  Limits result{.max_depth = attribute<"max_depth">(limits).cast<std::size_t>()};
  const py::object max_bytes = attribute<"max_bytes">(limits);
  if (!max_bytes.is_none()) result.max_bytes = max_bytes.cast<std::uint64_t>();
  return result;
}

/// From a `statekit._io.Reading`, which must outlive the result.
inline BuildOptions to_build_options(const py::tuple& reading) {
  BuildOptions options{.tensors = static_cast<TensorStyle>(reading[0].cast<int>())};
  if (!reading[1].is_none()) options.type = reading[1].ptr();
  options.load.strict = reading[2].cast<bool>();
  options.load.verify_tensors = reading[3].cast<bool>();
  if (!reading[4].is_none()) options.load.mmap = reading[4].cast<bool>();
  options.load.limits = to_limits(reading[5]);
  options.load.allow_missing_tensors = reading[6].cast<bool>();
  options.load.allow_unknown_tensors = reading[7].cast<bool>();
  return options;
}

/// Keeps the cycle collector from scanning, again and again, objects that are all still needed.
class CollectorPause {
 public:
  CollectorPause() = default;
  CollectorPause(const CollectorPause&) = delete;
  CollectorPause& operator=(const CollectorPause&) = delete;
  ~CollectorPause() {
    if (was_enabled_) PyGC_Enable();
  }

 private:
  bool was_enabled_ = PyGC_Disable() != 0;
};

/// Reads a state message into Python objects. The GIL is released for the checksums of a large one.
py::object read_message(const core::Input& input, const BuildOptions& options);

}  // namespace statekit::python::detail
