// memory.ipp: the compiled part of memory.hpp.
#pragma once

#include <atomic>

#include "statekit/core/bytes.hpp"
#include "statekit/core/inlining.hpp"
#include "statekit/core/os/memory.hpp"

namespace statekit::detail {

/// Fresh pages are zero already, and huge ones take a fifth of the time to fill.
inline std::byte* map_fresh_pages(std::size_t size) {
  void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  ::madvise(start, size, MADV_HUGEPAGE);
#endif
  return static_cast<std::byte*>(start);
}

[[gnu::noinline]] STATEKIT_FUNC std::shared_ptr<std::byte> allocate_aligned(std::size_t size,
                                                                            bool zeroed) {
  if (size < smallest_anonymous_mapping) {
    constexpr std::align_val_t alignment{memory_alignment};
    void* start = ::operator new(size, alignment);
    if (zeroed) std::memset(start, 0, size);
    return {static_cast<std::byte*>(start),
            [](std::byte* block) { ::operator delete(block, alignment); }};
  }
  return adopt_mapping(map_fresh_pages(size), size);
}

/// Null, or a mapping that starts with its size. It has no lock, which a fork could leave held.
inline std::atomic<std::byte*> spare_mapping{nullptr};

inline void unmap_spare(std::byte* spare) noexcept {
  if (spare != nullptr) ::munmap(spare, load_raw<std::size_t>(spare));
}

STATEKIT_FUNC std::shared_ptr<std::byte> allocate_recycled(std::size_t size) {
  constexpr std::size_t too_large_to_keep = std::size_t{32} << 20U;
  if (size < smallest_anonymous_mapping || size >= too_large_to_keep)
    return allocate_aligned(size, false);
  std::byte* start = spare_mapping.exchange(nullptr);
  if (start == nullptr || load_raw<std::size_t>(start) != size) {
    unmap_spare(start);
    start = map_fresh_pages(size);
  }
  return {start, [size](std::byte* block) {
            store_raw(block, size);
            unmap_spare(spare_mapping.exchange(block));
          }};
}

STATEKIT_FUNC void reallocate_aligned(std::shared_ptr<std::byte>& block, std::size_t used,
                                      std::size_t size) {
#ifdef MREMAP_MAYMOVE
  // Moving pages copies nothing, and needs no room for both blocks.
  if (auto* mapping = std::get_deleter<Unmap>(block)) {
    void* start = ::mremap(block.get(), mapping->size, size, MREMAP_MAYMOVE);
    if (start == MAP_FAILED) throw std::bad_alloc();
    mapping->size = 0;
    block = adopt_mapping(start, size);
    return;
  }
#endif
  std::shared_ptr<std::byte> larger = allocate_aligned(size, false);
  if (used != 0) std::memcpy(larger.get(), block.get(), used);
  block = std::move(larger);
}

}  // namespace statekit::detail
