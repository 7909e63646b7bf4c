// crc32c.hpp: the Castagnoli checksum, by the CPU's own instructions wherever it has them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "statekit/core/bytes.hpp"

namespace statekit::detail {

// A checksum is a polynomial over GF(2), with the coefficient of x^0 in its top bit. Appending n
// zero bits to the input multiplies it by x^n, which is how the checksums of parts are joined.

constexpr std::uint32_t crc_times_x(std::uint32_t value) noexcept {
  return (value >> 1U) ^ ((value & 1U) != 0 ? 0x82F63B78 : 0);
}

constexpr std::uint32_t crc_multiply(std::uint32_t left, std::uint32_t right) noexcept {
  std::uint32_t product = 0;
  for (; left != 0; left <<= 1U, right = crc_times_x(right)) {
    if ((left >> 31U) != 0) product ^= right;
  }
  return product;
}

/// `value` times x^(8 * length).
constexpr std::uint32_t crc_shift(std::uint32_t value, std::uint64_t length) noexcept {
  std::uint32_t power = 1U << 23U;  // x^8
  for (; length != 0; length >>= 1U, power = crc_multiply(power, power)) {
    if ((length & 1U) != 0) value = crc_multiply(value, power);
  }
  return value;
}

/// The checksum of A followed by B, from the checksum of each.
constexpr std::uint32_t crc32c_combine(std::uint32_t crc_a, std::uint32_t crc_b,
                                       std::uint64_t length_b) noexcept {
  return crc_shift(crc_a, length_b) ^ crc_b;
}

/// x^(8 * length - 33). The CPU's instruction reduces a product with it, and supplies the x^33.
constexpr std::uint32_t crc_factor(std::uint64_t length) noexcept {
  return crc_shift(0xA9CDDA0D, length);
}

/// `crc32c` at compile time, a bit at a time.
constexpr std::uint32_t crc32c_constant(std::string_view text,
                                        std::uint32_t previous = 0) noexcept {
  std::uint32_t crc = ~previous;
  for (const char byte : text) {
    crc ^= static_cast<std::uint8_t>(byte);
    for (int bit = 0; bit < 8; ++bit) crc = crc_times_x(crc);
  }
  return ~crc;
}

/// Constant bytes, in a form that joins a checksum in a few cycles whatever their length.
struct CrcSuffix {
  constexpr explicit CrcSuffix(std::string_view text) noexcept
      : crc(crc32c_constant(text)), factor(crc_factor(text.size())) {}

  std::uint32_t crc;
  std::uint32_t factor;
};

/// `crc32c` for any CPU, by table, eight bytes at a time.
std::uint32_t crc32c_portable(std::span<const std::byte> bytes,
                              std::uint32_t previous = 0) noexcept;

/// The checksum of `bytes`, continuing from `previous`, the checksum of what came before them.
std::uint32_t crc32c(std::span<const std::byte> bytes, std::uint32_t previous = 0) noexcept;

/// Copies `bytes`, and gives the copy's checksum, in about the time of the slower of the two.
std::uint32_t crc32c_of_copy(std::span<const std::byte> bytes, std::byte* copy,
                             std::uint32_t previous) noexcept;

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/core/base/crc32c.ipp"
#endif
