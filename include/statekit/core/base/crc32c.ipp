// crc32c.ipp: the compiled part of crc32c.hpp.
#pragma once

#include <array>
#include <cstring>

#include "statekit/core/base/cpu.hpp"
#include "statekit/core/base/crc32c.hpp"
#include "statekit/core/base/crc_carryless.hpp"
#include "statekit/core/base/crc_streams.hpp"
#include "statekit/core/inlining.hpp"

namespace statekit::detail {

#ifdef STATEKIT_CRC_TARGET

inline constexpr std::size_t crc_shortest_run = 3 * crc_shortest_lane;

/// For at least `crc_shortest_run` bytes. Folding 16 bytes at a time would not beat the streams.
inline std::uint32_t crc_long_run(std::uint32_t crc, const std::byte* at, std::size_t size,
                                  std::byte* copy) noexcept {
#ifdef __x86_64__
  if (cpu::has(cpu::WideCarryless | cpu::WideVectors))
    return crc_by_wide_vectors(crc, at, size, copy);
  if (cpu::has(cpu::WideCarryless | cpu::Vectors)) return crc_by_vectors(crc, at, size, copy);
#endif
  return crc_three_streams(crc, at, size, copy);
}

#endif

[[gnu::noinline]] STATEKIT_FUNC std::uint32_t crc32c_portable(std::span<const std::byte> bytes,
                                                              std::uint32_t previous) noexcept {
  // Row n is for a byte that n more follow. It is filled at run time to keep compiling quick.
  static const auto table = [] {
    std::array<std::array<std::uint32_t, 256>, 8> rows;
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      std::uint32_t value = byte;
      for (auto& row : rows) {
        for (int bit = 0; bit < 8; ++bit) value = crc_times_x(value);
        row[byte] = value;
      }
    }
    return rows;
  }();
  std::uint32_t crc = ~previous;
  for (; bytes.size() >= 8; bytes = bytes.subspan(8)) {
    const std::uint64_t word = load_raw<std::uint64_t>(bytes.data()) ^ crc;
    crc = 0;
    STATEKIT_UNROLL(8)
    for (std::size_t at = 0; at < 8; ++at) crc ^= table[7 - at][(word >> (8 * at)) & 0xFFU];
  }
  for (const std::byte byte : bytes) {
    crc = (crc >> 8U) ^ table[0][(crc ^ static_cast<std::uint32_t>(byte)) & 0xFFU];
  }
  return ~crc;
}

STATEKIT_FUNC std::uint32_t crc32c(std::span<const std::byte> bytes,
                                   std::uint32_t previous) noexcept {
#ifdef STATEKIT_CRC_TARGET
  if (cpu::has(cpu::Crc)) [[likely]] {
    if (bytes.size() >= crc_shortest_run)
      return ~crc_long_run(~previous, bytes.data(), bytes.size(), nullptr);
#ifdef __x86_64__
    if (bytes.size() >= crc_shortest_split && cpu::has(cpu::Carryless)) {
      return ~crc_short_streams(~previous, bytes.data(), bytes.size());
    }
#endif
    return ~crc_one_stream(~previous, bytes.data(), bytes.size());
  }
#endif
  return crc32c_portable(bytes, previous);
}

STATEKIT_FUNC std::uint32_t crc32c_of_copy(std::span<const std::byte> bytes, std::byte* copy,
                                           std::uint32_t previous) noexcept {
#ifdef STATEKIT_CRC_TARGET
  if (bytes.size() >= crc_shortest_run && cpu::has(cpu::Crc)) {
    return ~crc_long_run(~previous, bytes.data(), bytes.size(), copy);
  }
#endif
  if (!bytes.empty()) std::memcpy(copy, bytes.data(), bytes.size());
  return crc32c({copy, bytes.size()}, previous);
}

}  // namespace statekit::detail
