// options.hpp: the keywords of load and save, which _io.py has checked, as C++ options.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "statekit/core/fork.hpp"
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
  options.rebuild = reading[8].cast<bool>();
  return options;
}

/// Warns, which raises where warnings are errors, and so cancels the save.
inline const core::LossHandler& warn_of_losses() {
  static const core::LossHandler handler = [](const std::vector<Loss>& losses) {
    py::list pairs;
    for (const Loss& loss : losses) pairs.append(py::make_tuple(loss.path, loss.change));
    py::module_::import("statekit._errors")
        .attr("warn_of_losses")(core::describe_losses(losses), pairs);
  };
  return handler;
}

/// Keeps the cycle collector from scanning, again and again, objects that are all still needed.
class CollectorPause {
 public:
  CollectorPause() : is_first_(PyGC_Disable() != 0) { is_paused |= is_first_; }
  CollectorPause(const CollectorPause&) = delete;
  CollectorPause& operator=(const CollectorPause&) = delete;
  ~CollectorPause() {
    if (is_first_) resume();
  }

 private:
  static void resume() {
    if (std::exchange(is_paused, false)) PyGC_Enable();
  }

  static inline bool is_paused = false;
  // The thread that would end the pause may not exist in a forked child.
  static inline const bool resumes_at_fork = core::after_fork([] {
    if (is_paused && has_gil()) resume();
  });

  bool is_first_;
};

/// Reads a state message into Python objects. The GIL is released for the checksums of a large one.
py::object read_message(const core::Input& input, const BuildOptions& options);

}  // namespace statekit::python::detail
