// archive.hpp: the members of a zip archive in memory. Stored ones are viewed where they lie.
#pragma once

#include <zlib.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/core/os/parallel.hpp"
#include "statekit/formats/common/parse_context.hpp"
#include "statekit/formats/zip/directory.hpp"

namespace statekit::formats::detail::zip {

/// Carries zlib's CRC-32 over more bytes.
inline std::uint32_t extend_checksum(std::uint32_t so_far, std::span<const std::byte> bytes) {
  const auto extend = [](std::uint32_t crc, std::span<const std::byte> part) {
    if (part.empty()) return crc;  // zlib takes a null pointer as a wish to start afresh.
    return static_cast<std::uint32_t>(
        crc32(crc, reinterpret_cast<const Bytef*>(part.data()), static_cast<uInt>(part.size())));
  };
  const auto join = [](std::uint32_t first, std::uint32_t second, std::size_t size) {
    return static_cast<std::uint32_t>(crc32_combine(first, second, static_cast<z_off_t>(size)));
  };
  return extend_crc(so_far, bytes, std::size_t{2} << 20U, extend, join);
}

inline std::uint32_t checksum(std::span<const std::byte> bytes) {
  return extend_checksum(0, bytes);
}

/// Fills `out` as far as it can. False unless `in` inflates to exactly that size.
inline bool inflate_exactly(std::span<const std::byte> in, std::span<std::byte> out) {
  z_stream stream{};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const auto part = [](std::size_t size) {
    return static_cast<uInt>(std::min(size, std::size_t{1} << 30U));
  };
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<std::byte*>(in.data()));
  stream.next_out = reinterpret_cast<Bytef*>(out.data());
  int status = Z_OK;
  while (status == Z_OK) {
    stream.avail_in = part(in.size() - stream.total_in);
    stream.avail_out = part(out.size() - stream.total_out);
    status = inflate(&stream, Z_NO_FLUSH);
  }
  const bool exact = status == Z_STREAM_END && stream.total_out == out.size();
  inflateEnd(&stream);
  return exact;
}

/// What becomes of a member's bytes.
enum class Use : std::uint8_t {
  Parsed,
  /// They are a tensor's elements as they stand, so they grow no further. They go to
  /// `ParseContext::storage` and are not looked at, as those of a pending archive are pending.
  Viewed,
  Swapped,  ///< The same, but big-endian or misaligned, and so copied once more.
};

class Archive {
 public:
  Archive(const FileContent& file, ParseContext& context, const Limits& limits)
      : file_(file),
        context_(context),
        members_(locate_members(file.bytes)),
        allowance_(inflation_allowance(limits)) {
    std::uint64_t inflated_size = 0;
    for (const Member& member : members_) {
      if (member.method == deflated_method) inflated_size += member.size;
      if (find(member.name) != nullptr) {
        refuse(concat("expected distinct zip members, found ", quote(member.name), " twice"));
      }
      names_.add(member.name);
    }
    if (allowance_ != 0 && inflated_size != 0) require_room(inflated_size);
  }
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;

  [[nodiscard]] const std::vector<Member>& members() const { return members_; }

  [[nodiscard]] const Member* find(std::string_view name) const {
    const std::size_t found = names_.find(name);
    return found == NameIndex::absent ? nullptr : &members_[found];
  }

  /// Up to the first `size` bytes of a member, unchecked.
  [[nodiscard]] std::vector<std::byte> preview(const Member& member, std::size_t size) const {
    std::vector<std::byte> head(std::min<std::uint64_t>(size, member.size));
    if (member.method == stored_method) {
      std::copy_n(stored_bytes(member).begin(), head.size(), head.begin());
    } else if (!head.empty()) {
      inflate_exactly(stored_bytes(member), head);
    }
    return head;
  }

  [[nodiscard, gnu::noinline]] FileContent content(const Member& member, Use use, bool verify) {
    FileContent found{stored_bytes(member), file_.owner};
    if (member.method == deflated_method) {
      const std::uint64_t allowed = use == Use::Viewed ? std::min(allowance_, member.size) : 0;
      allowance_ -= allowed;
      context_.budget.extend(allowed);
      context_.budget.charge(member.size);
    }
    if (use != Use::Parsed && is_pending(found)) return pending_member(member, found, verify);
    if (member.method == deflated_method) found = inflated(found.bytes, member.name, member.size);
    if (verify && checksum(found.bytes) != member.crc) throw DecodeError(damage_of(member));
    if (verify) ++checksums_matched();
    return found;
  }

 private:
  static FileContent inflated(std::span<const std::byte> stored, std::string_view name,
                              std::size_t size) {
    FileContent made = allocate_content(size);
    if (inflate_exactly(stored, made.bytes)) return made;
    refuse(concat("the zip member ", quote(name), " does not inflate to its ", size, " bytes"),
           damaged_hint);
  }

  static ErrorDetails damage_of(const Member& member) {
    return {.reason = concat("the zip member ", quote(member.name), " does not match its checksum"),
            .hint = "the file is damaged"};
  }

  static FileContent pending_member(const Member& member, const FileContent& stored, bool verify) {
    std::shared_ptr<PendingBytes> bytes = pending_bytes_of(stored);
    const bool is_deflated = member.method == deflated_method;
    if (is_deflated) {
      const auto fetch = [packed = bytes, name = std::string(member.name)](std::size_t /*offset*/,
                                                                           std::size_t size) {
        return inflated(packed->read(0, packed->size()).bytes, name, size);
      };
      bytes = PendingBytes::make(member.size, PendingBytes::Access::Whole, fetch);
    }
    if (verify) bytes = with_checksum(bytes, &extend_checksum, member.crc, damage_of(member));
    return pending_content(std::move(bytes), is_deflated ? FileContent{} : stored);
  }

  [[nodiscard]] std::span<std::byte> stored_bytes(const Member& member) const {
    return file_.bytes.subspan(member.offset, member.stored_size);
  }

  /// Inflating the whole allowance takes seconds, so what would fail after that is refused first.
  void require_room(std::uint64_t size) const {
    if (size > saturating_add(allowance_, context_.budget.left())) {
      throw DecodeError(context_.budget.refusal(size, 1));
    }
    if (is_pending(file_)) return;
    try {
      allocate_aligned(size, false);  // Its pages are never touched.
    } catch (const std::bad_alloc&) {
      refuse(concat("the archive inflates to ", size,
                    " bytes, which is within limits.max_bytes "
                    "but past the limit of this process's memory"),
             "if you trust the input, raise that limit or use a larger machine");
    }
  }

  const FileContent& file_;
  ParseContext& context_;
  std::vector<Member> members_;
  NameIndex names_;
  std::uint64_t allowance_;  // What is left of it.
};

}  // namespace statekit::formats::detail::zip
