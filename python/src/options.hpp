// options.hpp: the keywords of load and save as C++ options.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <pybind11/pybind11.h>

#include "objects/conversion.hpp"
#include "statekit/binary/encoding.hpp"
#include "statekit/core/os/fork.hpp"

namespace statekit::python::detail {

/// pybind11's own error for an argument would repeat all the others, the state among them.
inline bool to_flag(py::handle flag, std::string_view name, std::string_view hint = {}) {
  try {
    return flag.cast<bool>();
  } catch (const py::cast_error&) {
    throw ConversionError(
        ErrorDetails{.reason = core::concat("expected ", name, " to be True or False, found ",
                                            type_name_of(flag.ptr())),
                     .hint = std::string(hint)});
  }
}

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
  options.load.strict = to_flag(reading[2].ptr(), "strict");
  options.load.verify_tensors = to_flag(reading[3].ptr(), "verify_tensors");
  if (!reading[4].is_none()) options.load.mmap = to_flag(reading[4].ptr(), "mmap");
  options.load.limits = to_limits(reading[5]);
  options.load.allow_missing_tensors = to_flag(reading[6].ptr(), "allow_missing_tensors");
  options.load.allow_unknown_tensors = to_flag(reading[7].ptr(), "allow_unknown_tensors");
  options.rebuild = to_flag(reading[8].ptr(), "rebuild");
  return options;
}

/// Warns, which raises where warnings are errors, and so cancels the save.
inline const core::LossHandler& warn_of_losses() {
  static const core::LossHandler handler = [](const std::vector<SaveLoss>& losses) {
    py::list pairs;
    for (const SaveLoss& loss : losses) pairs.append(py::make_tuple(loss.path, loss.change));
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
