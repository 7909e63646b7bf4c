// limits.hpp: how deep and how large a reader lets its result grow.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "statekit/core/error.hpp"

namespace statekit {

/// How deep and how large a result may grow. Input past a limit is refused.
struct Limits {
  /// Levels of nested containers and records.
  std::size_t max_depth = 256;
  /// The input's size plus all that it expands to. Unset: 256 MiB plus 64 times the input's size,
  /// 4 GiB more for tensors that an archive holds compressed, and 2 GiB for broadcast ones.
  std::optional<std::uint64_t> max_bytes{};
};

}  // namespace statekit
