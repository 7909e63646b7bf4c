// memory.ipp: the compiled part of memory.hpp.
#pragma once

#include "statekit/core/inlining.hpp"
#include "statekit/core/os/memory.hpp"

namespace statekit::detail {

[[gnu::noinline]] STATEKIT_FUNC std::shared_ptr<std::byte> allocate_aligned(std::size_t size,
                                                                            bool zeroed) {
  constexpr std::size_t large_size = std::size_t{4} << 20U;
  if (size < large_size) {
    constexpr std::align_val_t alignment{memory_alignment};
    void* start = ::operator new(size, alignment);
    if (zeroed) std::memset(start, 0, size);
    return {static_cast<std::byte*>(start),
            [](std::byte* block) { ::operator delete(block, alignment); }};
  }
  // Fresh pages are zero already, and huge ones take a fifth of the time to fill.
  void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
#ifdef MADV_HUGEPAGE
  ::madvise(start, size, MADV_HUGEPAGE);
#endif
  return adopt_mapping(start, size);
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
