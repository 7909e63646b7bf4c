// options.hpp: the keywords of load and save as C++ options.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <pybind11/pybind11.h>

#include "arrays/arrays.hpp"
#include "objects/conversion.hpp"
#include "statekit/binary/encoding.hpp"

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

template <AttributeName Name>
py::handle keyword(const py::dict& keywords) {
  return PyDict_GetItem(keywords.ptr(), interned<Name>());
}

/// Leaves `flag` as it is if the keyword is not among those given.
template <AttributeName Name>
void read_flag(const py::dict& keywords, bool& flag) {
  if (const py::handle given = keyword<Name>(keywords)) flag = to_flag(given, Name.text.data());
}

/// From the keywords of `load`, which must outlive the result. Only `limits` is required.
inline BuildOptions to_build_options(const py::dict& keywords) {
  BuildOptions options;
  if (const py::handle style = keyword<"tensors">(keywords))
    options.tensors = static_cast<TensorStyle>(style.cast<int>());
  if (const py::handle type = keyword<"type">(keywords); type && !type.is_none())
    options.type = type;
  read_flag<"strict">(keywords, options.load.strict);
  read_flag<"verify_tensors">(keywords, options.load.verify_tensors);
  if (const py::handle mmap = keyword<"mmap">(keywords); mmap && !mmap.is_none())
    options.load.mmap = to_flag(mmap, "mmap");
  options.load.limits = to_limits(keyword<"limits">(keywords));
  read_flag<"allow_missing_tensors">(keywords, options.load.allow_missing_tensors);
  read_flag<"allow_unknown_tensors">(keywords, options.load.allow_unknown_tensors);
  if (const py::handle dtype = keyword<"dtype">(keywords); dtype && !dtype.is_none())
    options.load.dtype = to_dtype(dtype.ptr());
  options.make_mover = keyword<"make_mover">(keywords);
  read_flag<"rebuild">(keywords, options.rebuild);
  read_flag<"check_types">(keywords, options.check_types);
  read_flag<"classes">(keywords, options.classes);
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

}  // namespace statekit::python::detail
