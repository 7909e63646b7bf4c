// archive.hpp: the members of a zip archive in memory. Stored ones are viewed where they lie.
#pragma once

#include <zlib.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>
#include <span>
#include <string_view>
#include <vector>

#include "statekit/core/os/parallel.hpp"
#include "statekit/formats/common/parse_context.hpp"
#include "statekit/formats/zip/directory.hpp"

namespace statekit::formats::detail::zip {

/// zlib's CRC-32, on a few threads if there is much to read.
inline std::uint32_t checksum(std::span<const std::byte> bytes) {
  constexpr std::size_t piece_size = std::size_t{2} << 20U;
  constexpr std::size_t most_threads = 4;
  const auto piece = [&](std::size_t index) {
    const std::size_t start = index * piece_size;
    return bytes.subspan(start, std::min(piece_size, bytes.size() - start));
  };
  const auto crc_of = [](std::span<const std::byte> part) {
    return crc32(0, reinterpret_cast<const Bytef*>(part.data()), static_cast<uInt>(part.size()));
  };
  if (bytes.size() <= piece_size) return static_cast<std::uint32_t>(crc_of(bytes));
  std::vector<uLong> crcs((bytes.size() + piece_size - 1) / piece_size);
  run_jobs(crcs.size(), std::min(most_threads, crcs.size()),
           [&](std::size_t index) { crcs[index] = crc_of(piece(index)); });
  uLong whole = crcs[0];
  for (std::size_t index = 1; index < crcs.size(); ++index) {
    whole = crc32_combine(whole, crcs[index], static_cast<z_off_t>(piece(index).size()));
  }
  return static_cast<std::uint32_t>(whole);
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
  Viewed,  ///< They are a tensor's elements as they stand, so they grow no further.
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
      found = context_.allocate(member.size);
      if (!inflate_exactly(stored_bytes(member), found.bytes)) {
        refuse(concat("the zip member ", quote(member.name), " does not inflate to its ",
                      member.size, " bytes"),
               damaged_hint);
      }
    }
    if (verify && checksum(found.bytes) != member.crc) {
      refuse(concat("the zip member ", quote(member.name), " does not match its checksum"),
             "the file is damaged");
    }
    return found;
  }

 private:
  [[nodiscard]] std::span<std::byte> stored_bytes(const Member& member) const {
    return file_.bytes.subspan(member.offset, member.stored_size);
  }

  /// Inflating the whole allowance takes seconds, so what would fail after that is refused first.
  void require_room(std::uint64_t size) const {
    if (size > saturating_add(allowance_, context_.budget.left())) {
      throw DecodeError(context_.budget.refusal(size, 1));
    }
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
