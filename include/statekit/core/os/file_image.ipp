// file_image.ipp: the compiled part of file_image.hpp.
#pragma once

#include <algorithm>
#include <atomic>
#include <vector>

#include "statekit/core/os/file_image.hpp"

namespace statekit::detail {

/// Anonymous pages in pieces, each of which goes back to the system when its last claim ends.
class ClaimedPages {
 public:
  static constexpr std::size_t piece_size = std::size_t{256} << 10U;

  static std::size_t pieces_for(std::size_t size) { return (size + piece_size - 1) / piece_size; }

  ClaimedPages(std::shared_ptr<std::byte> pages, std::size_t size)
      : pages_(std::move(pages)), size_(size), claims_(pieces_for(size)) {}

  /// Keeps the pieces [first, end), which another claim must hold unless this is the first.
  static std::shared_ptr<void> claim(const std::shared_ptr<ClaimedPages>& pages, std::size_t first,
                                     std::size_t end) {
    for (std::size_t piece = first; piece < end; ++piece) ++pages->claims_[piece];
    return {pages.get(), [pages, first, end](void* /*unused*/) { pages->release(first, end); }};
  }

 private:
  void release(std::size_t first, std::size_t end) noexcept {
    for (std::size_t piece = first; piece <= end; ++piece) {
      if (piece < end && --claims_[piece] == 0) continue;
      if (first < piece) {
        const std::size_t start = first * piece_size;
        discard_pages(pages_.get() + start, std::min(piece * piece_size, size_) - start);
      }
      first = piece + 1;
    }
  }

  std::shared_ptr<std::byte> pages_;
  std::size_t size_;
  std::vector<std::atomic<std::size_t>> claims_;
};

STATEKIT_FUNC FileContent FileImage::of_block(const std::shared_ptr<std::byte>& block,
                                              std::size_t size, std::size_t capacity) {
  const bool has_pages = std::get_deleter<Unmap>(block) != nullptr;
  FileImage image(has_pages ? Memory::Pages : Memory::Heap, {block.get(), size}, block);
  image.capacity_ = capacity;
  if (has_pages) {
    image.pages_ = std::make_shared<ClaimedPages>(block, capacity);
    image.whole_ = ClaimedPages::claim(image.pages_, 0, ClaimedPages::pieces_for(capacity));
  }
  return std::move(image).content();
}

[[gnu::noinline]] STATEKIT_FUNC FileContent FileImage::keep(FileContent part) {
  auto* image = std::get_deleter<FileImage>(part.owner);
  if (image == nullptr) return part;
  const std::size_t size = part.bytes.size();
  if (size <= tiny_size) return copy_into(image->tiny_room(size), part.bytes);
  if (image->is_worth_copying(size)) return copy_into(allocate_aligned(size, false), part.bytes);
  if (image->memory_ == Memory::Pages) part.owner = image->claim(part.bytes);
  return part;
}

STATEKIT_STRUCTOR FileImage::FileImage(Memory memory, std::span<std::byte> bytes,
                                       std::shared_ptr<void> whole)
    : memory_(memory),
      bytes_(bytes),
      whole_(std::move(whole)),
      copies_left_(small_size + bytes.size() / 256) {}

STATEKIT_FUNC FileContent FileImage::copy_into(std::shared_ptr<std::byte> room,
                                               std::span<const std::byte> part) {
  const std::span<std::byte> bytes(room.get(), part.size());
  std::copy(part.begin(), part.end(), bytes.begin());
  return {bytes, std::move(room)};
}

STATEKIT_FUNC std::shared_ptr<std::byte> FileImage::tiny_room(std::size_t size) {
  const std::size_t taken = (size + memory_alignment - 1) / memory_alignment * memory_alignment;
  if (!slab_ || taken > slab_left_.size()) {
    const std::size_t capacity = std::max(taken, std::min(slab_size, bytes_.size()));
    slab_ = allocate_aligned(capacity, false);
    slab_left_ = {slab_.get(), capacity};
  }
  return {slab_, std::exchange(slab_left_, slab_left_.subspan(taken)).data()};
}

STATEKIT_FUNC bool FileImage::is_worth_copying(std::size_t size) {
  if (memory_ == Memory::Heap) return size < capacity_ / 2;
  if (size > std::min(small_size, copies_left_)) return false;
  copies_left_ -= size;
  return true;
}

STATEKIT_FUNC std::shared_ptr<void> FileImage::claim(std::span<const std::byte> part) {
  const auto start = static_cast<std::size_t>(part.data() - bytes_.data());
  const std::pair pieces(start / ClaimedPages::piece_size,
                         ClaimedPages::pieces_for(start + part.size()));
  if (pieces != last_pieces_) {
    last_claim_ = ClaimedPages::claim(pages_, pieces.first, pieces.second);
    last_pieces_ = pieces;
  }
  return last_claim_;
}

}  // namespace statekit::detail
