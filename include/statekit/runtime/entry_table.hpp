// entry_table.hpp: the kinds of a Property's entries.
#pragma once

#include <cstdint>

#include "statekit/tensor/tensor.hpp"

namespace statekit {

/// What an entry of a `Property` holds.
enum class PropertyKind : std::uint8_t {
  Float,
  Floats,
  Int64,
  Int64s,
  String,
  Strings,
  Tensor,
  Tensors,
};

}  // namespace statekit
