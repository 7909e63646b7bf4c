// ids.hpp: numbers that tell objects apart, also between libraries and between runs.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "statekit/core/hash_index.hpp"

namespace statekit::detail {

/// A positive number that fits an int64. Each library counts up from a random start of its own,
/// which the time and the address space give.
inline std::uint64_t next_id() {
  const auto random_start = [] {
    const auto now = std::chrono::system_clock::now().time_since_epoch().count();
    return 1 + (hash_words(static_cast<std::uint64_t>(now), 0, hash_seed(&now)) >> 2U);
  };
  static std::atomic<std::uint64_t> next{random_start()};
  return next.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace statekit::detail
