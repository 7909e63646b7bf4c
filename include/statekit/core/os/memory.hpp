// memory.hpp: shared blocks of memory, aligned for any element type and for vector loads.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <cstring>
#include <memory>
#include <new>
#include <utility>

namespace statekit::detail {

inline constexpr std::size_t memory_alignment = 64;

/// Tensors of any dtype may view memory that is aligned to this.
inline constexpr std::size_t widest_alignment = 8;

/// A block of at least this size is a mapping of its own. A smaller one is on the heap.
inline constexpr std::size_t smallest_anonymous_mapping = std::size_t{4} << 20U;

struct Unmap {
  std::size_t size;  ///< 0 once the mapping has moved.

  void operator()(std::byte* start) const noexcept {
    if (size != 0) ::munmap(start, size);
  }
};

/// Takes over `size` bytes that `mmap` returned.
inline std::shared_ptr<std::byte> adopt_mapping(void* start, std::size_t size) {
  return {static_cast<std::byte*>(start), Unmap{size}};
}

/// Gives the system back whole pages of an anonymous mapping, which stays as it is. Unmapping them
/// would split it, and a process may have only so many mappings.
inline void discard_pages(std::byte* start, std::size_t size) noexcept {
  ::madvise(start, size, MADV_DONTNEED);
}

/// At least `size` bytes, 64-byte aligned and never null. Throws `std::bad_alloc`.
std::shared_ptr<std::byte> allocate_aligned(std::size_t size, bool zeroed);

/// The same for a result that may well be dropped before the next is made. Clearing fresh pages
/// takes as long as a cast, so the last such block of 4 up to 32 MiB to be freed is kept, and
/// serves the next of its size. The caller must overwrite every byte.
std::shared_ptr<std::byte> allocate_recycled(std::size_t size);

/// Enlarges a block that nobody shares, and keeps its first `used` bytes.
void reallocate_aligned(std::shared_ptr<std::byte>& block, std::size_t used, std::size_t size);

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/core/os/memory.ipp"
#endif
