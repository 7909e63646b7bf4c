// fork.hpp: for state that a forked child must not inherit.
#pragma once

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>

namespace statekit::detail {

/// Has each later child run `action` as it starts. False if there was no memory to note that.
inline bool after_fork(void (*action)()) noexcept {
  return ::pthread_atfork(nullptr, nullptr, action) == 0;
}

/// The same, with what the forking thread runs before each fork, and after it in the parent.
inline bool around_fork(void (*before)(), void (*in_parent)(), void (*in_child)()) noexcept {
  return ::pthread_atfork(before, in_parent, in_child) == 0;
}

/// Has children see zeros in an anonymous mapping, where the system can. Otherwise the parent's
/// next writes would copy each page, and a child would keep the old one for as long as it lives.
inline void keep_from_children([[maybe_unused]] std::byte* start,
                               [[maybe_unused]] std::size_t size) noexcept {
#ifdef MADV_WIPEONFORK
  ::madvise(start, size, MADV_WIPEONFORK);
#endif
}

inline std::uint64_t process_id() noexcept { return static_cast<std::uint64_t>(::getpid()); }

}  // namespace statekit::detail
