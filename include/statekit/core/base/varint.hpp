// varint.hpp: unsigned integers in groups of seven bits, lowest first (LEB128).
#pragma once

#include <cstddef>
#include <cstdint>

namespace statekit::detail {

inline constexpr std::size_t max_varint_size = 10;

constexpr std::size_t varint_size(std::uint64_t number) {
  std::size_t size = 1;
  for (; number >= 0x80; number >>= 7U) ++size;
  return size;
}

/// Returns the end of what it wrote.
constexpr char* write_varint(char* to, std::uint64_t number) {
  for (; number >= 0x80; number >>= 7U) *to++ = static_cast<char>(number | 0x80U);
  *to++ = static_cast<char>(number);
  return to;
}

/// Returns the end of what it read, or null if the varint runs past `end` or past 64 bits.
constexpr const char* read_varint(const char* from, const char* end, std::uint64_t& number) {
  if (from != end && static_cast<unsigned char>(*from) < 0x80) [[likely]] {
    number = static_cast<unsigned char>(*from);
    return from + 1;
  }
  number = 0;
  for (unsigned shift = 0; from != end; shift += 7) {
    const auto byte = static_cast<unsigned char>(*from++);
    if (shift == 63 && byte > 1) break;
    number |= std::uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return from;
  }
  return nullptr;
}

/// Folds the sign into the lowest bit, so that small negative numbers stay short.
constexpr std::uint64_t zigzag(std::int64_t number) {
  return (static_cast<std::uint64_t>(number) << 1U) ^ (number < 0 ? ~std::uint64_t{0} : 0);
}

constexpr std::int64_t unzigzag(std::uint64_t number) {
  return static_cast<std::int64_t>((number >> 1U) ^ (0 - (number & 1U)));
}

}  // namespace statekit::detail
