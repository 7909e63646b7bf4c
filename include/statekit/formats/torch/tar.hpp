// tar.hpp: the members of a tar archive in memory, as Python's tarfile writes one.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "statekit/formats/pickle/literals.hpp"

namespace statekit::formats::detail::tar {

inline constexpr std::size_t block_size = 512;

/// Whether a member's header is at the start of `bytes`.
inline bool has_header(std::string_view bytes) {
  constexpr std::size_t magic_offset = 257;
  return bytes.size() >= block_size && bytes.substr(magic_offset).starts_with("ustar");
}

inline std::optional<std::uint64_t> octal(std::string_view field) {
  field.remove_prefix(std::min(field.find_first_not_of(' '), field.size()));
  std::uint64_t number = 0;
  const auto found = std::from_chars(field.data(), field.data() + field.size(), number, 8);
  return found.ec == std::errc() ? std::optional(number) : std::nullopt;
}

/// The sum counts its own field as spaces.
inline bool has_right_checksum(std::string_view header) {
  constexpr std::size_t start = 148;
  constexpr std::size_t length = 8;
  std::uint64_t sum = 0;
  for (std::size_t at = 0; at < block_size; ++at) {
    sum += static_cast<unsigned char>(at - start < length ? ' ' : header[at]);
  }
  return octal(header.substr(start, length)) == sum;
}

/// The size in a pax header, whose lines are `LENGTH key=value`. One of 8 GiB or more is only
/// there.
inline std::optional<std::uint64_t> pax_size(std::string_view lines) {
  constexpr std::string_view key = " size=";
  const std::size_t found = lines.find(key);
  if (found == std::string_view::npos) return std::nullopt;
  lines.remove_prefix(found + key.size());
  return pickle::parse_number<std::uint64_t>(lines.substr(0, lines.find('\n')));
}

/// Calls `visit(name, content)` for each regular file.
template <class Visit>
void for_each_member(std::span<std::byte> file, const Visit& visit) {
  std::optional<std::uint64_t> next_size;
  for (std::size_t at = 0;;) {
    const auto fail = [&](std::string reason, std::string_view hint) {
      throw DecodeError(
          ErrorDetails{.reason = std::move(reason), .offset = at, .hint = std::string(hint)});
    };
    if (at + block_size > file.size()) {
      fail("expected a tar header, found the end of the file", cut_short_hint);
    }
    const std::string_view header = chars_of(file).substr(at, block_size);
    if (header.find_first_not_of('\0') == std::string_view::npos) return;
    const std::string_view name = header.substr(0, std::min<std::size_t>(header.find('\0'), 100));
    const std::optional<std::uint64_t> size = next_size ? next_size : octal(header.substr(124, 12));
    if (!size || !has_right_checksum(header)) {
      fail("a tar header does not match its checksum", "the file is damaged");
    }
    at += block_size;
    if (*size > file.size() - at) {
      fail(concat("the tar member ", quote(name), " needs ", *size, " bytes, ", file.size() - at,
                  " remain"),
           cut_short_hint);
    }
    const std::span<std::byte> content = file.subspan(at, *size);
    const char type = header[156];
    next_size = type == 'x' ? pax_size(chars_of(content)) : std::nullopt;
    if (type == '0' || type == '\0') visit(name, content);
    at += (*size + block_size - 1) / block_size * block_size;
  }
}

}  // namespace statekit::formats::detail::tar
