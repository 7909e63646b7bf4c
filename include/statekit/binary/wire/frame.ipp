// frame.ipp: the compiled part of frame.hpp.
#pragma once

#include "statekit/binary/wire/frame.hpp"
#include "statekit/core/base/cpu.hpp"
#include "statekit/core/base/crc_streams.hpp"
#include "statekit/core/base/foreign_file.hpp"

namespace statekit::detail {

[[gnu::noinline]] STATEKIT_FUNC void refuse_at(std::uint64_t offset, std::string_view reason,
                                               std::string_view hint) {
  throw DecodeError(
      ErrorDetails{.reason = std::string(reason), .offset = offset, .hint = std::string(hint)});
}

[[gnu::noinline]] STATEKIT_FUNC void refuse_length(std::uint64_t needed, std::uint64_t found) {
  if (needed > found) {
    refuse_at(found, concat("needs ", needed, " bytes, found ", found), "was the file cut short?");
  }
  refuse_at(needed, concat("expected ", needed, " bytes, found ", found),
            "was something appended to the file?");
}

[[gnu::noinline]] STATEKIT_FUNC void refuse_header(std::span<const std::byte> bytes) {
  const std::string_view text = chars_of(bytes);
  if (text.starts_with("\x89SK\r\n") || text.starts_with("\xEF\xBF\xBDSK")) {
    refuse_at(0, "expected a statekit file, found one that was rewritten as text",
              "copy or check it out in binary mode");
  }
  if (text.empty() || !wire::magic.starts_with(text.substr(0, wire::magic.size()))) {
    refuse_at(0, concat("expected a statekit file, found ", describe_foreign_file(bytes)),
              foreign_file_hint(bytes));
  }
  if (bytes.size() < wire::header_size) refuse_length(wire::header_size, bytes.size());
  constexpr std::string_view newer = "was it saved by a newer statekit, or is it damaged?";
  if (const std::byte version = bytes[wire::version_at]; !wire::is_known_version(version)) {
    refuse_at(wire::version_at,
              concat("expected a format version from ", wire::first_version, " to ",
                     wire::newest_version, ", found version ", static_cast<unsigned>(version)),
              newer);
  }
  const unsigned unknown =
      static_cast<unsigned>(bytes[wire::features_at]) & ~unsigned{wire::detached_feature};
  refuse_at(wire::features_at, concat("needs the unknown feature ", std::countr_zero(unknown)),
            newer);
}

STATEKIT_FUNC std::uint32_t checksum_of(std::span<const std::byte> structure) {
#ifdef STATEKIT_CRC_TARGET
  if (structure.size() < 192 && cpu::has(cpu::Crc))
    return ~crc_one_stream(~std::uint32_t{0}, structure.data(), structure.size());
#endif
  return crc32c(structure);
}

[[gnu::noinline]] STATEKIT_FUNC void refuse_checksum(std::uint64_t offset) {
  refuse_at(offset, "the structure does not match its checksum", damage_hint);
}

[[gnu::noinline]] STATEKIT_FUNC void require_intact(std::span<const std::byte> bytes) {
  open_frame(bytes);
}

STATEKIT_FUNC std::uint64_t TableCursor::number() {
  std::uint64_t result = 0;
  const char* after = read_varint(at_, end_, result);
  if (after == nullptr) refuse("expected a varint");
  at_ = after;
  return result;
}

[[gnu::noinline]] STATEKIT_FUNC std::uint64_t TableCursor::any_count() {
  const std::uint64_t result = number();
  if (result > static_cast<std::uint64_t>(end_ - at_)) refuse("declares more than it holds");
  return result;
}

[[gnu::noinline]] STATEKIT_FUNC void TableCursor::refuse_table(std::uint64_t offset,
                                                               std::string_view reason) {
  refuse_at(offset, concat("malformed table: ", reason));
}

}  // namespace statekit::detail
