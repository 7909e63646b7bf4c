// crc_streams.hpp: CRC32C by the CPU's instruction for it, which takes 8 bytes at a time.
//
// These functions take and give the register of the checksum, which is the checksum inverted.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>

#include "statekit/core/bytes.hpp"
#include "statekit/core/inlining.hpp"

// A function so marked needs `cpu::Crc`.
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

#ifdef STATEKIT_CRC_TARGET

/// As wide as the instruction's operand: narrowing it at each step would cost a cycle.
#ifdef __x86_64__
using CrcRegister = std::uint64_t;
#else
using CrcRegister = std::uint32_t;
#endif

[[STATEKIT_CRC_TARGET]] inline CrcRegister crc_step(CrcRegister crc, std::uint64_t word) noexcept {
  return STATEKIT_CRC_STEP(crc32di, crc32cd, crc32cx)(crc, word);
}

inline constexpr std::size_t crc_shortest_lane = 256;

/// Entry n is `crc_factor(crc_shortest_lane << n)`.
inline constexpr std::array<std::uint32_t, 9> crc_lane_factors = {
    0xB9E02B86, 0xDD7E3B0C, 0x170076FA, 0xA51B6135, 0x82F89C77,
    0x54A86326, 0x1DC403CC, 0x5AE703AB, 0xC5013A36};

[[STATEKIT_CRC_TARGET, gnu::noinline]] inline std::uint32_t crc_one_stream(
    CrcRegister wide, const std::byte* at, std::size_t size) noexcept {
  for (; size >= 16; size -= 16, at += 16) {
    wide = crc_step(crc_step(wide, load_raw<std::uint64_t>(at)), load_raw<std::uint64_t>(at + 8));
  }
  if ((size & 8U) != 0) wide = crc_step(wide, load_raw<std::uint64_t>(at));
  auto crc = static_cast<std::uint32_t>(wide);
  if ((size & 4U) != 0) {
    crc = STATEKIT_CRC_STEP(crc32si, crc32cw, crc32cw)(crc,
                                                       load_raw<std::uint32_t>(at + (size & 8U)));
  }
  if ((size & 2U) != 0) {
    crc = STATEKIT_CRC_STEP(crc32hi, crc32ch, crc32ch)(crc,
                                                       load_raw<std::uint16_t>(at + (size & 12U)));
  }
  if ((size & 1U) != 0) {
    crc = STATEKIT_CRC_STEP(crc32qi, crc32cb, crc32cb)(crc,
                                                       load_raw<std::uint8_t>(at + (size & 14U)));
  }
  return crc;
}

// In the functions below, `copy` may be null. If it is not, each byte is read once and also goes
// there, so the checksum is the copy's even if another thread changes the original.

/// For the few bytes at either end of a long run.
inline std::uint32_t crc_edge(CrcRegister crc, const std::byte* at, std::size_t size,
                              std::byte* copy) noexcept {
  if (copy != nullptr) std::memcpy(copy, at, size);
  return crc_one_stream(crc, copy != nullptr ? copy : at, size);
}

/// The instruction takes three cycles but can start on every one, so three lanes run side by side.
[[STATEKIT_CRC_TARGET, gnu::noinline]] inline std::uint32_t crc_three_streams(
    CrcRegister crc, const std::byte* at, std::size_t size, std::byte* copy) noexcept {
  for (std::size_t level = crc_lane_factors.size(); level-- != 0;) {
    const std::size_t lane = crc_shortest_lane << level;
    for (; size >= 3 * lane; size -= 3 * lane, at += 3 * lane) {
      CrcRegister second = 0;
      CrcRegister third = 0;
      STATEKIT_UNROLL(2)
      for (std::size_t done = 0; done != lane; done += 8) {
        const auto first_word = load_raw<std::uint64_t>(at + done);
        const auto second_word = load_raw<std::uint64_t>(at + lane + done);
        const auto third_word = load_raw<std::uint64_t>(at + 2 * lane + done);
        crc = crc_step(crc, first_word);
        second = crc_step(second, second_word);
        third = crc_step(third, third_word);
        if (copy == nullptr) continue;
        store_raw(copy + done, first_word);
        store_raw(copy + lane + done, second_word);
        store_raw(copy + 2 * lane + done, third_word);
      }
      for (const CrcRegister next : {second, third}) {
        const auto so_far = static_cast<std::uint32_t>(crc);
        crc = crc_step(0, carryless_multiply(so_far, crc_lane_factors[level])) ^ next;
      }
      if (copy != nullptr) copy += 3 * lane;
    }
  }
  return crc_edge(crc, at, size, copy);
}

#endif

}  // namespace statekit::detail

#undef STATEKIT_CRC_STEP
