// earlier_saves.hpp: how a save comes after the background saves that were started before it.
#pragma once

#include <atomic>
#include <filesystem>

#include "statekit/core/progress.hpp"

namespace statekit::detail {

/// Returns once no background save to the path is pending. The first background save sets it, so
/// that a program which has none compiles nothing for them.
inline std::atomic<void (*)(const std::filesystem::path&, const Progress&)> await_earlier_saves{};

}  // namespace statekit::detail
