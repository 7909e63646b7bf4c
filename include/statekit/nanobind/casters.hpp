// casters.hpp: Value, Tensor and Shape as arguments and results of nanobind functions.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <exception>
#include <optional>
#include <utility>

#include "statekit/nanobind/objects/from_python.hpp"
#include "statekit/nanobind/objects/to_python.hpp"

namespace nanobind::detail {

/// Takes any object; one that has no stored form travels as an opaque handle. Gives plain objects.
template <>
struct type_caster<statekit::Value> {
  NB_TYPE_CASTER(statekit::Value, const_name("typing.Any"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    return statekit::nanobind::detail::succeeds(
        [&] { value = statekit::nanobind::detail::Given(source).value(); });
  }

  static handle from_cpp(const statekit::Value& state, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return statekit::nanobind::detail::result_of(
        [&] { return statekit::nanobind::detail::object_of(state); });
  }
};

/// Takes any array and gives one, without a copy. An undefined tensor is None.
template <>
struct type_caster<statekit::Tensor> {
  NB_TYPE_CASTER(statekit::Tensor, const_name("numpy.typing.ArrayLike"))

  bool from_python(handle source, std::uint32_t flags, cleanup_list* /*cleanup*/) noexcept {
    if (source.is_none())
      return (flags & static_cast<std::uint32_t>(cast_flags::accepts_none)) != 0;
    return statekit::nanobind::detail::succeeds(
               [&] { value = statekit::nanobind::detail::tensor_in(source); }) &&
           value.defined();
  }

  static handle from_cpp(const statekit::Tensor& tensor, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return statekit::nanobind::detail::result_of(
        [&] { return statekit::nanobind::detail::array_of(tensor); });
  }
};

/// Takes a list or a tuple of integers, and gives a tuple.
template <>
struct type_caster<statekit::Shape> {
  NB_TYPE_CASTER(statekit::Shape, io_name("collections.abc.Sequence[int]", "tuple[int, ...]"))

  bool from_python(handle source, std::uint32_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    return statekit::nanobind::detail::succeeds(
        [&] { value = statekit::nanobind::detail::Given(source).value().as<statekit::Shape>(); });
  }

  static handle from_cpp(const statekit::Shape& shape, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return statekit::nanobind::detail::result_of(
        [&] { return statekit::nanobind::detail::object_of(statekit::to_value(shape)); });
  }
};

}  // namespace nanobind::detail
