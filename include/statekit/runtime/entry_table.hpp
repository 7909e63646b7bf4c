// entry_table.hpp: the kinds of a Property's entries.
#pragma once

#include <cstdint>

#include "statekit/tensor/tensor.hpp"

namespace statekit {

/// What an entry of a `Property` holds.
enum class PropertyKind : std::uint8_t {
  Float,    ///< One `float`.
  Floats,   ///< A list of `float`.
  Int64,    ///< One `std::int64_t`.
  Int64s,   ///< A list of `std::int64_t`.
  String,   ///< One string.
  Strings,  ///< A list of strings.
  Tensor,   ///< One tensor.
  Tensors,  ///< A list of tensors.
};

}  // namespace statekit
