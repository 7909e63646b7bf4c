// nesting.hpp: nests dotted keys, with no type to go by.
#pragma once

#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/value/tree/names.hpp"

namespace statekit::detail {

struct FlatEntry {
  std::string_view rest;  ///< What is left of the key.
  const Value* value;
  bool ends = false;  ///< The key has no parts left, not even an empty one.
};

Value unflatten_entries(const std::vector<FlatEntry>& entries, WalkContext& context);

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/value/tree/nesting.ipp"
#endif
