// crc32c.hpp: the Castagnoli checksum, by the CPU's own instruction wherever it has one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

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

/// The checksum of A followed by B, from the checksum of each.
constexpr std::uint32_t crc32c_combine(std::uint32_t crc_a, std::uint32_t crc_b,
                                       std::uint64_t length_b) noexcept {
  std::uint32_t power = 1U << 23U;  // x^8
  for (; length_b != 0; length_b >>= 1U, power = crc_multiply(power, power)) {
    if ((length_b & 1U) != 0) crc_a = crc_multiply(crc_a, power);
  }
  return crc_a ^ crc_b;
}

/// `crc32c` for any CPU, by table, eight bytes at a time.
std::uint32_t crc32c_portable(std::span<const std::byte> bytes,
                              std::uint32_t previous = 0) noexcept;

/// The checksum of `bytes`, continuing from `previous`, the checksum of what came before them.
std::uint32_t crc32c(std::span<const std::byte> bytes, std::uint32_t previous = 0) noexcept;

/// Copies `bytes`, and gives the copy's checksum, in about the time of the checksum alone.
std::uint32_t crc32c_of_copy(std::span<const std::byte> bytes, std::byte* copy,
                             std::uint32_t previous) noexcept;

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/core/base/crc32c.ipp"
#endif
