// crc32c.ipp: the compiled part of crc32c.hpp.
#pragma once

#include <array>
#include <cstring>
#include <initializer_list>

#include "statekit/core/base/crc32c.hpp"
#include "statekit/core/inlining.hpp"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

// Only the functions so marked may use the instruction, so users need no -march flag.
#if defined(__x86_64__)
#define STATEKIT_CRC_TARGET gnu::target("sse4.2,crc32")
#define STATEKIT_CRC_STEP(x86, arm_clang, arm_gcc) __builtin_ia32_##x86
#elif defined(__aarch64__) && defined(__clang__)
#define STATEKIT_CRC_TARGET gnu::target("crc")
#define STATEKIT_CRC_STEP(x86, arm_clang, arm_gcc) __builtin_arm_##arm_clang
#elif defined(__aarch64__)
#define STATEKIT_CRC_TARGET gnu::target("+crc")
#define STATEKIT_CRC_STEP(x86, arm_clang, arm_gcc) __builtin_aarch64_##arm_gcc
#endif

namespace statekit::detail {

#ifdef STATEKIT_CRC_TARGET

inline bool has_crc_instruction() noexcept {
#if defined(__SSE4_2__) || defined(__ARM_FEATURE_CRC32)
  return true;
#elif defined(__x86_64__)
  return __builtin_cpu_supports("sse4.2");
#elif defined(__linux__)
  static const bool present = (::getauxval(AT_HWCAP) & HWCAP_CRC32) != 0;
  return present;
#else
  return false;
#endif
}

/// As wide as the instruction's operand: narrowing it at each step would cost a cycle.
#ifdef __x86_64__
using CrcRegister = std::uint64_t;
#else
using CrcRegister = std::uint32_t;
#endif

[[STATEKIT_CRC_TARGET]] inline CrcRegister crc_step(CrcRegister crc, std::uint64_t word) noexcept {
  return STATEKIT_CRC_STEP(crc32di, crc32cd, crc32cx)(crc, word);
}

/// The product of two polynomials, unreduced. Integer products do it, as not every CPU has the
/// carry-less one: with only every fourth bit set, the carries fall in the gaps.
constexpr std::uint64_t carryless_multiply(std::uint32_t left, std::uint32_t right) noexcept {
  constexpr std::uint64_t every_fourth = 0x1111111111111111;
  std::uint64_t product = 0;
  STATEKIT_UNROLL(16)
  for (unsigned pair = 0; pair < 16; ++pair) {
    const unsigned left_bit = pair / 4;
    const unsigned right_bit = pair % 4;
    product ^= ((left & (every_fourth << left_bit)) * (right & (every_fourth << right_bit))) &
               (every_fourth << ((left_bit + right_bit) % 4));
  }
  return product;
}

inline constexpr std::size_t crc_shortest_lane = 256;

/// Entry n is x^(8 * length - 33) for a lane of `crc_shortest_lane << n` bytes. Reducing a product
/// with `crc_step` supplies the other x^33.
inline constexpr std::array<std::uint32_t, 9> crc_lane_factors = {
    0xB9E02B86, 0xDD7E3B0C, 0x170076FA, 0xA51B6135, 0x82F89C77,
    0x54A86326, 0x1DC403CC, 0x5AE703AB, 0xC5013A36};

[[STATEKIT_CRC_TARGET]] inline std::uint32_t crc_one_stream(CrcRegister wide, const std::byte* at,
                                                            std::size_t size) noexcept {
  for (; size >= 32; size -= 32, at += 32) {
    STATEKIT_UNROLL(4)
    for (int word = 0; word < 32; word += 8)
      wide = crc_step(wide, load_raw<std::uint64_t>(at + word));
  }
  for (; size >= 8; size -= 8, at += 8) wide = crc_step(wide, load_raw<std::uint64_t>(at));
  auto crc = static_cast<std::uint32_t>(wide);
  if (size >= 4) {
    crc = STATEKIT_CRC_STEP(crc32si, crc32cw, crc32cw)(crc, load_raw<std::uint32_t>(at));
    size -= 4;
    at += 4;
  }
  for (; size != 0; --size, ++at) {
    crc = STATEKIT_CRC_STEP(crc32qi, crc32cb, crc32cb)(crc, static_cast<std::uint8_t>(*at));
  }
  return crc;
}

/// The instruction takes three cycles but can start on every one, so three lanes run side by side.
/// With `Copies`, each byte is read once, and also goes to `copy`.
template <bool Copies>
[[STATEKIT_CRC_TARGET, gnu::noinline]] std::uint32_t crc_three_streams(
    CrcRegister crc, const std::byte* at, std::size_t size,
    [[maybe_unused]] std::byte* copy = nullptr) noexcept {
  [[maybe_unused]] const std::byte* const start = at;
  const auto take = [&](const std::byte* from) {
    const auto word = load_raw<std::uint64_t>(from);
    if constexpr (Copies) store_raw(copy + (from - start), word);
    return word;
  };
  for (std::size_t level = crc_lane_factors.size(); level-- != 0;) {
    const std::size_t lane = crc_shortest_lane << level;
    const std::uint32_t factor = crc_lane_factors[level];
    for (; size >= 3 * lane; size -= 3 * lane, at += 2 * lane) {
      CrcRegister second = 0;
      CrcRegister third = 0;
      STATEKIT_UNROLL(4)
      for (const std::byte* end = at + lane; at != end; at += 8) {
        crc = crc_step(crc, take(at));
        second = crc_step(second, take(at + lane));
        third = crc_step(third, take(at + 2 * lane));
      }
      for (const CrcRegister next : {second, third}) {
        crc = crc_step(0, carryless_multiply(static_cast<std::uint32_t>(crc), factor)) ^ next;
      }
    }
  }
  if constexpr (Copies) {
    std::byte* const rest = copy + (at - start);
    std::memcpy(rest, at, size);
    at = rest;
  }
  return crc_one_stream(crc, at, size);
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
  if (has_crc_instruction()) [[likely]] {
    return bytes.size() < 3 * crc_shortest_lane
               ? ~crc_one_stream(~previous, bytes.data(), bytes.size())
               : ~crc_three_streams<false>(~previous, bytes.data(), bytes.size());
  }
#endif
  return crc32c_portable(bytes, previous);
}

STATEKIT_FUNC std::uint32_t crc32c_of_copy(std::span<const std::byte> bytes, std::byte* copy,
                                           std::uint32_t previous) noexcept {
#ifdef STATEKIT_CRC_TARGET
  if (has_crc_instruction() && bytes.size() >= 3 * crc_shortest_lane) {
    return ~crc_three_streams<true>(~previous, bytes.data(), bytes.size(), copy);
  }
#endif
  if (!bytes.empty()) std::memcpy(copy, bytes.data(), bytes.size());
  return crc32c({copy, bytes.size()}, previous);
}

}  // namespace statekit::detail

#undef STATEKIT_CRC_STEP
#undef STATEKIT_CRC_TARGET
