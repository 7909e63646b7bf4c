// pending_bytes.ipp: the compiled part of pending_bytes.hpp.
#pragma once

#include <algorithm>

#include "statekit/core/os/pending_bytes.hpp"

namespace statekit::detail {

/// The deleter of pending content's owner, as `FileImage` is of a file's in memory.
struct PendingOwner {
  void operator()(void* /*unused*/) const noexcept {}

  std::shared_ptr<PendingBytes> source;
  const std::byte* start;
  std::shared_ptr<void> preview;
};

STATEKIT_FUNC FileContent copy_content(std::span<const std::byte> bytes) {
  FileContent copy = allocate_content(bytes.size());
  std::copy(bytes.begin(), bytes.end(), copy.bytes.begin());
  return copy;
}

/// `size` bytes of `whole`, which are copied unless they are most of it.
inline FileContent part_of(FileContent whole, std::size_t offset, std::size_t size) {
  const std::span<std::byte> part = whole.bytes.subspan(offset, size);
  return size >= whole.bytes.size() / 2 ? FileContent{part, std::move(whole.owner)}
                                        : copy_content(part);
}

STATEKIT_STRUCTOR PendingBytes::PendingBytes(std::size_t size, Access access)
    : size_(size), access_(access) {
  // Processors translate 57 bits at most.
  constexpr std::uintptr_t unmapped = std::uintptr_t{1} << 62U;
  static std::atomic<std::uintptr_t> taken{0};
  const std::uintptr_t start = taken.fetch_add((size / memory_alignment + 1) * memory_alignment);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): nothing is ever read there.
  address_ = reinterpret_cast<std::byte*>(unmapped + start % (unmapped / 2));
}

STATEKIT_FUNC FileContent PendingBytes::read(std::size_t offset, std::size_t size) const {
  constexpr std::size_t most_wasted_reads = 8;
  if (access_ == Access::Whole && size < size_ / 2 && ++wasted_reads_ > most_wasted_reads) {
    static_cast<void>(pin());
  }
  if (const FileContent* pinned = pinned_) return copy_content(pinned->bytes.subspan(offset, size));
  try {
    FileContent found =
        access_ == Access::Parts ? fetch(offset, size) : part_of(fetch(0, size_), offset, size);
    const auto address = reinterpret_cast<std::uintptr_t>(found.bytes.data());
    return address % widest_alignment == 0 ? std::move(found) : copy_content(found.bytes);
  } catch (Error& error) {
    if (file_ == nullptr) throw;
    ErrorDetails details = error.details();
    if (details.file.empty()) details.file = *file_;
    details.path = path_;
    error.amend(std::move(details));
    throw;
  }
}

STATEKIT_FUNC const FileContent& PendingBytes::pin() const {
  const FileContent* known = pinned_;
  if (known != nullptr) return *known;
  auto made = std::make_unique<const FileContent>(read(0, size_));
  return pinned_.compare_exchange_strong(known, made.get()) ? *made.release() : *known;
}

STATEKIT_FUNC void PendingBytes::name(const std::shared_ptr<const std::string>& file,
                                      std::string path) {
  if (file_ != nullptr) return;
  file_ = file;
  path_ = std::move(path);
}

STATEKIT_FUNC FileContent pending_content(std::shared_ptr<PendingBytes> source,
                                          const FileContent& preview) {
  const std::span bytes(preview.owner ? preview.bytes.data() : source->address(), source->size());
  return {bytes, {bytes.data(), PendingOwner{std::move(source), bytes.data(), preview.owner}}};
}

STATEKIT_FUNC FileContent as_pending(const FileContent& content) {
  if (is_pending(content)) return content;
  const auto fetch = [content](std::size_t offset, std::size_t size) {
    return copy_content(content.bytes.subspan(offset, size));
  };
  return pending_content(
      PendingBytes::make(content.bytes.size(), PendingBytes::Access::Parts, fetch), content);
}

STATEKIT_FUNC bool is_pending(const FileContent& content) {
  return std::get_deleter<PendingOwner>(content.owner) != nullptr;
}

STATEKIT_FUNC std::shared_ptr<PendingBytes> pending_bytes_of(const FileContent& part) {
  const PendingOwner& owner = *std::get_deleter<PendingOwner>(part.owner);
  const auto start = static_cast<std::size_t>(part.bytes.data() - owner.start);
  return PendingBytes::make(part.bytes.size(), owner.source->access(),
                            [source = owner.source, start](std::size_t offset, std::size_t size) {
                              return source->read(start + offset, size);
                            });
}

STATEKIT_FUNC FileContent read_now(const FileContent& content) {
  return is_pending(content) ? pending_bytes_of(content)->read(0, content.bytes.size()) : content;
}

STATEKIT_FUNC FileContent allocate_content(std::size_t size) {
  std::shared_ptr<std::byte> block = allocate_aligned(size, false);
  return {{block.get(), size}, block};
}

STATEKIT_FUNC std::shared_ptr<PendingBytes> joined(
    std::vector<std::shared_ptr<PendingBytes>> parts) {
  std::vector<std::size_t> starts{0};
  for (const auto& part : parts) starts.push_back(starts.back() + part->size());
  const std::size_t all = starts.back();
  auto fetch = [parts = std::move(parts), starts = std::move(starts)](std::size_t offset,
                                                                      std::size_t size) {
    FileContent made = allocate_content(size);
    for (std::size_t at = offset; at < offset + size;) {
      const auto next = std::upper_bound(starts.begin(), starts.end(), at);
      const std::size_t count =
          std::min({*next, offset + size, at + PendingBytes::window_size}) - at;
      const FileContent piece =
          parts[static_cast<std::size_t>(next - starts.begin()) - 1]->read(at - *(next - 1), count);
      std::copy(piece.bytes.begin(), piece.bytes.end(), &made.bytes[at - offset]);
      at += count;
    }
    return made;
  };
  return PendingBytes::make(all, PendingBytes::Access::Parts, std::move(fetch));
}

STATEKIT_FUNC std::shared_ptr<PendingBytes> with_checksum(std::shared_ptr<PendingBytes> source,
                                                          ExtendChecksum extend,
                                                          std::uint32_t expected,
                                                          ErrorDetails damage) {
  const std::size_t all = source->size();
  const PendingBytes::Access access = source->access();
  auto fetch = [all, extend, expected, source = std::move(source), damage = std::move(damage),
                has_matched = std::make_shared<std::atomic<bool>>(false)](std::size_t offset,
                                                                          std::size_t size) {
    const auto require = [&](std::uint32_t found) {
      if (found != expected) throw DecodeError(damage);
      *has_matched = true;
      ++checksums_matched();
    };
    if (size >= all / 2) {
      FileContent whole = source->read(0, all);
      require(extend(0, whole.bytes));
      return part_of(std::move(whole), offset, size);
    }
    if (!*has_matched) {
      std::uint32_t found = 0;
      for (std::size_t at = 0; at < all; at += PendingBytes::window_size) {
        found =
            extend(found, source->read(at, std::min(PendingBytes::window_size, all - at)).bytes);
      }
      require(found);
    }
    return source->read(offset, size);
  };
  return PendingBytes::make(all, access, std::move(fetch));
}

}  // namespace statekit::detail
