// ids.hpp: numbers that tell objects apart, also between libraries and between runs.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

#include "statekit/core/base/hash_index.hpp"
#include "statekit/core/os/fork.hpp"

namespace statekit::detail {

/// A positive number that fits an int64. Each library counts up from a random start of its own,
/// which the time, the process and the address space give. A forked child starts anew.
inline std::uint64_t next_id() {
  static constexpr auto random_start = [] {
    const auto now = std::chrono::system_clock::now().time_since_epoch().count();
    const std::uint64_t seed = hash_seed(&now);
    return 1 + (mix(hash_words(static_cast<std::uint64_t>(now), process_id(), seed)) >> 2U);
  };
  static std::atomic<std::uint64_t> next{random_start()};
  [[maybe_unused]] static const bool restarts = after_fork([] { next = random_start(); });
  return next.fetch_add(1, std::memory_order_relaxed);
}

}  // namespace statekit::detail
