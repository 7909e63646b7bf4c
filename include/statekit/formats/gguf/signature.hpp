// signature.hpp: how a GGUF file starts.
#pragma once

#include <cstddef>
#include <span>

#include "statekit/formats/common/loading.hpp"

namespace statekit::formats::detail {

inline bool looks_like_gguf(std::span<const std::byte> bytes) {
  return chars_of(bytes).starts_with("GGUF");
}

}  // namespace statekit::formats::detail
