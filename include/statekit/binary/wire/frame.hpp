// frame.hpp: checks a message's header and checksum, and finds its parts.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "statekit/binary/wire/constants.hpp"
#include "statekit/core/base/crc32c.hpp"
#include "statekit/core/base/progress_tracker.hpp"
#include "statekit/core/base/varint.hpp"
#include "statekit/core/error.hpp"
#include "statekit/core/inlining.hpp"
#include "statekit/value/value.hpp"

namespace statekit::detail {

/// A message, and what its tensors may do with it.
struct Input {
  std::span<const std::byte> bytes;
  /// If set, the bytes are writable and 64-byte aligned, and tensors view them instead of copying.
  std::shared_ptr<void> owner{};
  /// For a detached message.
  std::span<const Value> attachments{};
  /// Follows the verifying of tensors.
  ProgressTracker* tracker = nullptr;
};

inline constexpr std::string_view damage_hint = "is the file damaged?";

[[noreturn, gnu::cold]] void refuse_at(std::uint64_t offset, std::string_view reason,
                                       std::string_view hint = {});

/// Whether `bytes` start as a state message does.
inline bool has_state_magic(std::span<const std::byte> bytes) {
  return chars_of(bytes).starts_with(wire::magic);
}

/// The parts of a message whose structure is intact. The body ends with `wire::End`.
struct Frame {
  const char* begin;
  const char* body_end;  ///< At the `End` tag.
  const char* tables_end;
  std::uint64_t structure_length;
  bool detached;
  std::uint8_t version;
};

[[noreturn, gnu::cold]] void refuse_length(std::uint64_t needed, std::uint64_t found);

[[noreturn, gnu::cold]] void refuse_header(std::span<const std::byte> bytes);

/// Checks all that `open_frame` does, and so throws what that would.
void require_intact(std::span<const std::byte> bytes);

[[noreturn, gnu::cold]] void refuse_checksum(std::uint64_t offset);

/// `crc32c`, in the fewest instructions for a short message, whose reading goes on meanwhile.
std::uint32_t checksum_of(std::span<const std::byte> structure);

/// With `defers_checksum`, the structure may yet turn out damaged.
STATEKIT_INLINE Frame open_frame(std::span<const std::byte> bytes, bool defers_checksum = false) {
  const char* begin = chars_of(bytes).data();
  if (bytes.size() < wire::header_size || !has_state_magic(bytes) ||
      !wire::is_known_version(bytes[wire::version_at]) ||
      (begin[wire::features_at] & ~wire::detached_feature) != 0) {
    refuse_header(bytes);
  }
  const auto length_at = [&](std::size_t offset) {
    return load_raw<std::uint64_t>(begin + offset - 2) >> 16U;
  };
  const std::uint64_t total = length_at(wire::total_length_at);
  const std::uint64_t structure = length_at(wire::structure_length_at);
  const std::uint64_t tables = length_at(wire::tables_offset_at);
  if (total != bytes.size()) refuse_length(total, bytes.size());
  if (structure > total || tables <= wire::header_size ||
      tables + wire::checksum_size >= structure) {
    refuse_at(wire::structure_length_at, "expected parts that lie in order within the message",
              damage_hint);
  }
  const std::uint64_t checked = structure - wire::checksum_size;
  if (!defers_checksum &&
      checksum_of(bytes.first(checked)) != load_raw<std::uint32_t>(begin + checked))
    refuse_checksum(checked);
  if (static_cast<std::uint8_t>(begin[tables - 1]) != wire::End) {
    refuse_at(tables - 1, "expected the end of the body");
  }
  return {begin,
          begin + tables - 1,
          begin + checked,
          structure,
          begin[wire::features_at] != 0,
          static_cast<std::uint8_t>(begin[wire::version_at])};
}

/// Reads the tables that follow the body.
class TableCursor {
 public:
  TableCursor(const Frame& frame, const char* at)
      : begin_(frame.begin), at_(at), end_(frame.tables_end) {}

  [[nodiscard]] const char* at() const { return at_; }
  [[nodiscard]] bool done() const { return at_ == end_; }

  std::uint64_t number();

  /// A number of things that each take a byte at least.
  STATEKIT_INLINE std::uint64_t count() {
    // The checksum follows the tables, so there is always a byte to look at.
    const std::ptrdiff_t first = static_cast<std::uint8_t>(*at_);
    if (first >= 0x80 || first >= end_ - at_) [[unlikely]] {
      TableCursor rest = *this;
      const std::uint64_t result = rest.any_count();
      at_ = rest.at_;
      return result;
    }
    ++at_;
    return static_cast<std::uint64_t>(first);
  }

  std::uint8_t byte() {
    if (done()) refuse("expected another byte");
    return static_cast<std::uint8_t>(*at_++);
  }

  std::string_view sized() {
    const std::uint64_t size = count();
    return {std::exchange(at_, at_ + size), size};
  }

  [[noreturn]] STATEKIT_INLINE void refuse(std::string_view reason) const {
    refuse_table(static_cast<std::uint64_t>(at_ - begin_), reason);
  }

 private:
  std::uint64_t any_count();

  [[noreturn, gnu::cold]] static void refuse_table(std::uint64_t offset, std::string_view reason);

  const char* begin_;
  const char* at_;
  const char* end_;
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/wire/frame.ipp"
#endif
