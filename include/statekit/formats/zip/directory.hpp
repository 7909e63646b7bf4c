// directory.hpp: the names, sizes and places of the members of a zip archive in memory.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/pickle/reading.hpp"
#include "statekit/formats/zip/minizip.hpp"

namespace statekit::formats::detail::zip {

using pickle::refuse;

inline constexpr std::string_view damaged_hint = "is the file damaged?";

struct Member {
  std::string_view name;  ///< In the archive's bytes.
  std::uint64_t size = 0;
  std::uint64_t stored_size = 0;
  std::uint64_t offset = 0;  ///< Of its data, once located; until then, of its local header.
  std::uint32_t crc = 0;
  unsigned method = 0;
};

inline bool has_signature(std::span<const std::byte> bytes) {
  return chars_of(bytes).starts_with("PK\x03\x04") || chars_of(bytes).starts_with("PK\x05\x06");
}

/// minizip finds and walks the directory. Sizes and offsets are taken from the entries themselves:
/// its API does not tell where data lies, and version 1.1 ignores zip64 fields on 64-bit systems.
class Directory : Stream {
 public:
  explicit Directory(std::span<const std::byte> bytes)
      : Stream{.size = bytes.size()}, bytes_(chars_of(bytes)) {
    zlib_filefunc64_def table = callbacks();
    table.zread_file = &read;
    // minizip takes an end record at the very start for none.
    if (size == end_size && bytes_.starts_with("PK\x05\x06")) return;
    handle_.reset(unzOpen2_64("", &table));
    unz_global_info64 whole{};
    // Where the directory is lost, minizip-ng makes one up from what members remain.
    if (!handle_ || unzGetGlobalInfo64(handle_.get(), &whole) != UNZ_OK ||
        unzGoToFirstFile(handle_.get()) != UNZ_OK || !has_entry_at(entry_start()) ||
        !has_whole_end_record()) {
      refuse("expected a zip archive's directory at its end, found none", pickle::cut_short_hint);
    }
    count_ = whole.number_entry;
  }

  /// Call it once. Without `locate`, only the directory is read.
  [[gnu::noinline]] std::vector<Member> members(bool locate = true) {
    constexpr std::uint64_t too_many_to_count = 0xFFFF;
    std::vector<Member> found;
    if (!handle_) return found;
    found.reserve(std::min(count_, size / entry_size));
    std::uint64_t next = entry_start();
    while (has_entry_at(next)) {
      unz_file_info64 info{};
      if ((!found.empty() && unzGoToNextFile(handle_.get()) != UNZ_OK) ||
          unzGetCurrentFileInfo64(handle_.get(), &info, nullptr, 0, nullptr, 0, nullptr, 0) !=
              UNZ_OK) {
        refuse(concat("expected ", count_, " entries in the zip directory, found more"),
               damaged_hint);
      }
      found.push_back(take_entry(next, info));
      if (locate) find_data(found.back(), (info.flag & 1U) != 0);
    }
    if (found.size() != count_ && count_ != too_many_to_count) {
      refuse(concat("expected ", count_, " entries in the zip directory, found ", found.size()),
             damaged_hint);
    }
    if (locate) require_apart();
    return found;
  }

 private:
  // The fixed parts of the end record, an entry and a local header, and the places of their fields.
  static constexpr std::uint64_t end_size = 22;
  static constexpr std::uint64_t entry_size = 46;
  static constexpr std::uint64_t header_size = 30;
  /// Two bits can stand for 258 bytes.
  static constexpr std::uint64_t best_deflate_ratio = 1032;
  enum Entry : std::uint8_t { StoredSize = 20, Size = 24, Lengths = 28, HeaderOffset = 42 };
  enum Header : std::uint8_t { NameLength = 26, ExtraLength = 28 };

  static uLong read(void* self, void* /*stream*/, void* out, uLong wanted) {
    auto& from = static_cast<Directory&>(*static_cast<Stream*>(self));
    const std::uint64_t count = std::min<std::uint64_t>(wanted, from.size - from.position);
    if (count == 1) {  // Which is how minizip reads every number.
      *static_cast<char*>(out) = from.bytes_[from.position];
    } else if (count != 0) {
      std::memcpy(out, &from.bytes_[from.position], count);
    }
    from.position += count;
    return static_cast<uLong>(count);
  }

  [[nodiscard]] std::uint64_t entry_start() const {
    return static_cast<std::uint64_t>(unzGetOffset64(handle_.get()));
  }

  [[nodiscard]] bool has_entry_at(std::uint64_t start) const {
    return start < size && bytes_.substr(start).starts_with("PK\x01\x02");
  }

  /// minizip reads the fields that the end record of a cut file lacks as zeros.
  [[nodiscard]] bool has_whole_end_record() const {
    return size >= end_size &&
           bytes_.rfind("PK\x05\x06", size - end_size) != std::string_view::npos;
  }

  static std::string_view part(std::string_view bytes, std::uint64_t start, std::uint64_t length) {
    if (start > bytes.size() || length > bytes.size() - start) {
      refuse("expected a zip header within its bounds, found one that runs past them",
             damaged_hint);
    }
    return bytes.substr(start, length);
  }

  template <class Number>
  static std::uint64_t number(std::string_view bytes, std::uint64_t start) {
    return load_raw<Number>(part(bytes, start, sizeof(Number)).data());
  }

  /// The content of the extra field that holds the numbers too large for 32 bits, if there is one.
  static std::string_view zip64_field(std::string_view extra) {
    while (extra.size() >= 4) {
      const std::string_view content = extra.substr(4, number<std::uint16_t>(extra, 2));
      if (number<std::uint16_t>(extra, 0) == 1) return content;
      extra.remove_prefix(4 + content.size());
    }
    return {};
  }

  /// Moves `start` past the entry.
  Member take_entry(std::uint64_t& start, const unz_file_info64& info) const {
    const std::string_view entry = part(bytes_, start, entry_size);
    start += entry_size;
    const auto take = [&](std::uint64_t field) {
      const std::uint64_t length = number<std::uint16_t>(entry, Lengths + 2 * field);
      return part(bytes_, std::exchange(start, start + length), length);
    };
    const std::string_view name = take(0);
    const std::string_view large = zip64_field(take(1));
    take(2);  // The comment.
    std::uint64_t large_count = 0;
    const auto widened = [&](Entry field) {
      const std::uint64_t small = number<std::uint32_t>(entry, field);
      if (small != 0xFFFFFFFF || large.empty()) return small;
      return number<std::uint64_t>(large, sizeof(std::uint64_t) * large_count++);
    };
    return {.name = name,
            .size = widened(Size),
            .stored_size = widened(StoredSize),
            .offset = widened(HeaderOffset),
            .crc = static_cast<std::uint32_t>(info.crc),
            .method = static_cast<unsigned>(info.compression_method)};
  }

  void find_data(Member& member, bool encrypted) {
    const auto fail = [&](std::string_view reason, std::string_view hint) {
      refuse(concat("the zip member ", quote(member.name), reason), hint);
    };
    if (encrypted) fail(" is encrypted", "unpack it first");
    if (member.method != 0 && member.method != Z_DEFLATED) {
      fail(concat(" has compression method ", member.method), "only stored and deflated are read");
    }
    const std::string_view header = part(bytes_, member.offset, header_size);
    const std::string_view name =
        part(bytes_, member.offset + header_size, number<std::uint16_t>(header, NameLength));
    const std::uint64_t start = member.offset;
    member.offset += header_size + name.size() + number<std::uint16_t>(header, ExtraLength);
    const std::uint64_t end = saturating_add(member.offset, member.stored_size);
    // No checksum covers a name, but it is stored twice.
    if (!header.starts_with("PK\x03\x04") || name != member.name || end > size ||
        (member.method == 0 && member.size != member.stored_size)) {
      fail(" is not as the directory describes it", damaged_hint);
    }
    if (member.size > member.stored_size * best_deflate_ratio) {
      fail(
          concat(" claims ", member.size, " bytes, which its ", member.stored_size, " cannot hold"),
          damaged_hint);
    }
    extents_.push_back({start, end, member.name});
  }

  /// Members that overlap would let a small file hold the same bytes any number of times.
  void require_apart() {
    std::sort(extents_.begin(), extents_.end(),
              [](const Extent& left, const Extent& right) { return left.start < right.start; });
    for (std::size_t at = 1; at < extents_.size(); ++at) {
      if (extents_[at - 1].end <= extents_[at].start) continue;
      refuse(concat("expected zip members that lie apart, found that ",
                    quote(extents_[at - 1].name), " overlaps ", quote(extents_[at].name)),
             "is the file damaged, or a zip bomb?");
    }
  }

  /// A member's header and data.
  struct Extent {
    std::uint64_t start;
    std::uint64_t end;
    std::string_view name;
  };

  struct Close {
    void operator()(void* handle) const { unzClose(handle); }
  };

  std::string_view bytes_;
  std::uint64_t count_ = 0;
  std::vector<Extent> extents_;
  std::unique_ptr<void, Close> handle_;
};

}  // namespace statekit::formats::detail::zip
