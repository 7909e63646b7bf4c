// crc_carryless.hpp: CRC32C with the carry-less multiplication of x86-64.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "statekit/core/base/crc_streams.hpp"
#include "statekit/core/base/vectors.hpp"

#ifdef __x86_64__

namespace statekit::detail {

/// Entry n is `crc_factor(8 * n)`.
inline constexpr std::array<std::uint32_t, 34> crc_word_factors = {
    0xA9CDDA0D, 0x00000001, 0x493C7D27, 0xF20C0DFE, 0xBA4FC28E, 0x3DA6D0CB, 0xDDC0152B,
    0x1C291D04, 0x9E4ADDF8, 0x740EEF02, 0x39D3B296, 0x083A6EEC, 0x0715CE53, 0xC49F4F67,
    0x47DB8317, 0x2AD91C30, 0x0D3B6092, 0x6992CEA2, 0xC96CFDC0, 0x7E908048, 0x878A92A7,
    0x1B3D8F29, 0xDAECE73E, 0xF1D0F55E, 0xAB7AFF2A, 0xA87AB8A8, 0x2162D385, 0x8462D800,
    0x83348832, 0x71D111A8, 0x299847D5, 0xFFD852C6, 0xB9E02B86, 0xDCB17AA4};

/// `carryless_multiply` for a CPU that has `cpu::Carryless`.
[[gnu::target("sse4.2,crc32,pclmul")]] inline std::uint64_t carryless_instruction(
    std::uint64_t left, std::uint64_t right) noexcept {
  using Pair = Vector<long long, 16>;
  const Pair first{static_cast<long long>(left), 0};
  const Pair second{static_cast<long long>(right), 0};
  const Pair product = __builtin_ia32_pclmulqdq128(first, second, 0);
  return static_cast<std::uint64_t>(product[0]);
}

inline constexpr std::size_t crc_shortest_split = 96;

/// Three streams for a short message, whose lanes are as long as it allows.
[[gnu::target("sse4.2,crc32,pclmul"), gnu::noinline]] inline std::uint32_t crc_short_streams(
    CrcRegister crc, const std::byte* at, std::size_t size) noexcept {
  while (size >= crc_shortest_split) {
    const std::size_t words = size < 24 * 16 ? size / 24 : 16;
    const std::size_t lane = 8 * words;
    CrcRegister second = 0;
    CrcRegister third = 0;
    for (const std::byte* end = at + lane; at != end; at += 8) {
      crc = crc_step(crc, load_raw<std::uint64_t>(at));
      second = crc_step(second, load_raw<std::uint64_t>(at + lane));
      third = crc_step(third, load_raw<std::uint64_t>(at + 2 * lane));
    }
    crc = third ^ crc_step(0, carryless_instruction(crc, crc_word_factors[2 * words]) ^
                                  carryless_instruction(second, crc_word_factors[words]));
    at += 2 * lane;
    size -= 3 * lane;
  }
  return crc_one_stream(crc, at, size);
}

/// `crc_shift(crc, length)`, given `crc_factor(length)`.
[[gnu::target("sse4.2,crc32,pclmul")]] inline std::uint32_t crc_scale(
    std::uint32_t crc, std::uint32_t factor) noexcept {
  return static_cast<std::uint32_t>(crc_step(0, carryless_instruction(crc, factor)));
}

// Each 16 bytes of `sum` become others that would give the same checksum from a later place, which
// `factors` chooses. There they are added to `next`.
#define STATEKIT_CRC_FOLD(size, target)                                                           \
  [[target]] inline void crc_fold(Vector<std::uint64_t, size>& sum,                               \
                                  const Vector<std::uint64_t, size>& factors,                     \
                                  const Vector<std::uint64_t, size>& next) noexcept {             \
    Vector<std::uint64_t, size> low;                                                              \
    Vector<std::uint64_t, size> high;                                                             \
    __asm__("vpclmulqdq {$0, %2, %1, %0|%0, %1, %2, 0}" : "=x"(low) : "x"(sum), "x"(factors));    \
    __asm__("vpclmulqdq {$17, %2, %1, %0|%0, %1, %2, 17}" : "=x"(high) : "x"(sum), "x"(factors)); \
    sum = low ^ high ^ next;                                                                      \
  }
STATEKIT_CRC_FOLD(32, STATEKIT_VECTORS)
STATEKIT_CRC_FOLD(64, STATEKIT_WIDE_VECTORS)
#undef STATEKIT_CRC_FOLD

/// A checksum that grows by `Size` bytes at a time, for a kernel that has them in a register
/// anyway. It needs `cpu::WideCarryless`. Four sums take turns, as each product takes several
/// cycles.
template <std::size_t Size>
class CrcFolder {
 public:
  using Words = Vector<std::uint64_t, Size>;

  STATEKIT_INLINE explicit CrcFolder(std::uint32_t crc) noexcept : start_{crc} {
    set_factors(factors_, 4 * Size);
  }

  STATEKIT_INLINE void add(const Words& words) noexcept {
    Words sum = first_;
    crc_fold(sum, factors_, words ^ start_);
    start_ = Words{};
    first_ = second_;
    second_ = third_;
    third_ = fourth_;
    fourth_ = sum;
  }

  /// Only after an `add`.
  STATEKIT_INLINE std::uint32_t finish() noexcept {
    set_factors(factors_, Size);
    crc_fold(first_, factors_, second_);
    crc_fold(first_, factors_, third_);
    crc_fold(first_, factors_, fourth_);
    std::array<std::byte, Size> folded;
    store_vector(folded.data(), first_);
    return crc_one_stream(0, folded.data(), Size);
  }

 private:
  STATEKIT_INLINE static void set_factors(Words& factors, std::size_t distance) noexcept {
    const std::uint64_t low = crc_word_factors[distance / 8 + 1];
    const std::uint64_t high = crc_word_factors[distance / 8];
    if constexpr (Size == 32) {
      factors = Words{low, high, low, high};
    } else {
      factors = Words{low, high, low, high, low, high, low, high};
    }
  }

  Words start_;
  Words factors_{};
  Words first_{};
  Words second_{};
  Words third_{};
  Words fourth_{};
};

/// For at least twice `Size` bytes. `copy` is as in crc_streams.hpp.
template <std::size_t Size>
STATEKIT_INLINE std::uint32_t crc_folded(std::uint32_t crc, const std::byte* at, std::size_t size,
                                         std::byte* copy) noexcept {
  // From here on, no store straddles two cache lines; or no load, if there are no stores.
  std::size_t done = -reinterpret_cast<std::uintptr_t>(copy != nullptr ? copy : at) % Size;
  CrcFolder<Size> folder(crc_edge(crc, at, done, copy));
  Vector<std::uint64_t, Size> words;
  for (; copy != nullptr && size - done >= Size; done += Size) {
    load_vector(words, at + done);
    store_vector(copy + done, words);
    folder.add(words);
  }
  for (; size - done >= Size; done += Size) {
    load_vector(words, at + done);
    folder.add(words);
  }
  return crc_edge(folder.finish(), at + done, size - done, copy != nullptr ? copy + done : nullptr);
}

[[STATEKIT_VECTORS]] inline std::uint32_t crc_by_vectors(std::uint32_t crc, const std::byte* at,
                                                         std::size_t size,
                                                         std::byte* copy) noexcept {
  const VectorScope scope;
  return crc_folded<32>(crc, at, size, copy);
}

[[STATEKIT_WIDE_VECTORS]] inline std::uint32_t crc_by_wide_vectors(std::uint32_t crc,
                                                                   const std::byte* at,
                                                                   std::size_t size,
                                                                   std::byte* copy) noexcept {
  const VectorScope scope;
  return crc_folded<64>(crc, at, size, copy);
}

}  // namespace statekit::detail

#endif
