// distinct_keys.hpp: keys and set elements that differ in Python, and would not once stored.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <pybind11/pybind11.h>

#include "objects/descriptions.hpp"
#include "statekit/core/walk/context.hpp"
#include "statekit/python/cpython/imports.hpp"
#include "statekit/reflect/walk/sort_key.hpp"

namespace statekit::python::detail {

inline bool has_repeats(const std::vector<std::string>& sort_keys,
                        std::span<const std::size_t> order) {
  for (std::size_t at = 1; at < order.size(); ++at) {
    if (sort_keys[order[at - 1]] == sort_keys[order[at]]) return true;
  }
  return false;
}

/// The positions of `sort_keys` in order. Two that are equal are an error.
inline std::vector<std::size_t> distinct_in_order(const core::WalkContext& context,
                                                  const std::vector<std::string>& sort_keys,
                                                  std::string_view wanted) {
  std::vector<std::size_t> order = core::sorted_positions(sort_keys);
  if (has_repeats(sort_keys, order))
    context.fail(core::concat("expected ", wanted, " with the same state"));
  return order;
}

/// Reports keys that stay apart only as objects of their classes. `sort_keys` may be left empty if
/// they are known to differ.
[[gnu::noinline]] inline void report_clashing_keys(const core::WalkContext& context,
                                                   py::handle keys,
                                                   const std::vector<std::string>& sort_keys) {
  if (has_repeats(sort_keys, core::sorted_positions(sort_keys)) ||
      py::bool_(attribute<"has_clashing_keys">(classes_module())(keys))) {
    context.lose(
        "two keys are alike once stored, so this loads only where their classes are known");
  }
}

}  // namespace statekit::python::detail
