// file_image.hpp: a file's bytes in memory, and how a part of them is kept without the rest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>

#include "statekit/core/os/memory.hpp"

namespace statekit::detail {

/// `bytes` lasts as long as `owner`, and writing to it never changes the file. A whole file's is
/// 64-byte aligned.
struct FileContent {
  std::span<std::byte> bytes;
  std::shared_ptr<void> owner;
};

class ClaimedPages;

/// What the owner of a whole file's content knows. It is that owner's deleter, where `keep` finds
/// it, so readers pass on parts of a file with nothing but the owner.
class FileImage {
 public:
  static FileContent of_mapping(const std::shared_ptr<std::byte>& mapping, std::size_t size) {
    return FileImage(Memory::Mapping, {mapping.get(), size}, mapping).content();
  }

  /// `block` is from `allocate_aligned`, and starts with `size` bytes of the file.
  static FileContent of_block(const std::shared_ptr<std::byte>& block, std::size_t size,
                              std::size_t capacity);

  /// `part`, or a copy of it, under an owner that holds little else. The exception is a large part
  /// of a mapping, which keeps the mapping. One thread at a time may keep parts of one file.
  static FileContent keep(FileContent part);

  void operator()(void* /*unused*/) const noexcept {}

 private:
  enum class Memory : std::uint8_t { Mapping, Pages, Heap };

  static constexpr std::size_t tiny_size = 512;
  static constexpr std::size_t slab_size = 4096;
  static constexpr std::size_t small_size = std::size_t{64} << 10U;

  FileImage(Memory memory, std::span<std::byte> bytes, std::shared_ptr<void> whole);

  FileContent content() && {
    const std::span<std::byte> bytes = bytes_;
    return {bytes, {bytes.data(), std::move(*this)}};
  }

  static FileContent copy_into(std::shared_ptr<std::byte> room, std::span<const std::byte> part);

  /// Tiny parts share slabs, as allocating each would take longer than the rest of loading it.
  std::shared_ptr<std::byte> tiny_room(std::size_t size);

  /// Small parts have a ration, so that a file that has nothing else is not copied whole. A block
  /// on the heap is too small for that to matter.
  bool is_worth_copying(std::size_t size);

  std::shared_ptr<void> claim(std::span<const std::byte> part);

  Memory memory_;
  std::span<std::byte> bytes_;
  std::size_t capacity_ = 0;
  std::shared_ptr<void> whole_;
  std::size_t copies_left_;
  std::shared_ptr<std::byte> slab_;
  std::span<std::byte> slab_left_;
  std::shared_ptr<ClaimedPages> pages_;
  std::pair<std::size_t, std::size_t> last_pieces_;  ///< Neighbours share their claim.
  std::shared_ptr<void> last_claim_;
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/core/os/file_image.ipp"
#endif
