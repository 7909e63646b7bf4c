// equal.hpp: whether two objects have the same state.
#pragma once

#include "statekit/reflect/walk/comparison.hpp"

namespace statekit {

/// Whether the two have the same state. Floats and tensors compare by bits, and pointers by
/// content.
template <class T>
bool equal(const T& left, const T& right) {
  detail::Comparison comparison;
  return detail::same_state(comparison, left, right);
}

}  // namespace statekit
