// fork.hpp: for state that a forked child must not inherit.
#pragma once

#include <pthread.h>
#include <unistd.h>

#include <cstdint>

namespace statekit::detail {

/// Has each later child run `action` as it starts. False if there was no memory to note that.
inline bool after_fork(void (*action)()) noexcept {
  return ::pthread_atfork(nullptr, nullptr, action) == 0;
}

inline std::uint64_t process_id() noexcept { return static_cast<std::uint64_t>(::getpid()); }

}  // namespace statekit::detail
