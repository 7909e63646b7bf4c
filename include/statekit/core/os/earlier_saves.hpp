// earlier_saves.hpp: how a save comes after the background saves that were started before it.
#pragma once

#include <atomic>
#include <filesystem>

#include "statekit/core/progress.hpp"

namespace statekit::detail {

/// The first background save sets it, so that a program which has none links nothing for them.
inline std::atomic<void (*)(const std::filesystem::path&, const Progress&)> earlier_saves_waiter{};

/// Returns once no background save to `path` is pending. `progress` may throw to end the wait.
inline void await_earlier_saves(const std::filesystem::path& path, const Progress& progress) {
  if (const auto await = earlier_saves_waiter.load()) await(path, progress);
}

}  // namespace statekit::detail
