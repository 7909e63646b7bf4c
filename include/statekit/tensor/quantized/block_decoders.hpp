// block_decoders.hpp: one block of each of ggml's quantized types, as floats.
//
// A scale has 11 significant bits, and the integers that multiply it before a sum have at most 11
// between them. Those products are exact, so a compiler that fuses them with the sum changes no
// bit.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "statekit/core/bytes.hpp"
#include "statekit/core/inlining.hpp"
#include "statekit/tensor/float16.hpp"

namespace statekit::detail::ggml {

/// Unlike `float16`, it keeps the payload of a NaN, as ggml does, and takes no branch on the sign,
/// which nothing could predict.
STATEKIT_INLINE float half_at(const std::byte* at) {
  const std::uint32_t bits = load_raw<std::uint16_t>(at);
  const auto size = static_cast<std::uint16_t>(bits & 0x7FFFU);
  const std::uint32_t wide = size < 0x7C00U
                                 ? std::bit_cast<std::uint32_t>(float{float16::from_bits(size)})
                                 : 0x7F800000U | (bits & 0x3FFU) << 13U;
  return std::bit_cast<float>(bits >> 15U << 31U | wide);
}

/// Small numbers, put together from the fields of bits in which a block keeps them.
template <std::size_t Count>
class Codes {
 public:
  /// Sets `Width` bits of each number, from bit `Place` on. Each `Run` bytes of `packed` hold those
  /// of `Run` numbers in their lowest bits, those of the next `Run` above them, and so on.
  template <unsigned Width, std::size_t Run, unsigned Place = 0>
  STATEKIT_INLINE Codes& add(const std::byte* __restrict packed) {
    std::uint8_t* __restrict code = codes_.data();
    for (std::size_t run = 0; run < Count * Width / 8; run += Run) {
      STATEKIT_UNROLL(8)
      for (unsigned shift = 0; shift < 8; shift += Width, code += Run) {
        for (std::size_t at = 0; at < Run; ++at) {
          const unsigned field =
              static_cast<unsigned>(packed[run + at]) >> shift & ((1U << Width) - 1);
          code[at] = static_cast<std::uint8_t>(Place == 0 ? field : code[at] | field << Place);
        }
      }
    }
    return *this;
  }

  /// The number less `zero`, in 8 bits with a sign.
  [[nodiscard]] STATEKIT_INLINE float number(std::size_t index, int zero = 0) const {
    return static_cast<float>(static_cast<std::int8_t>(codes_[index] - zero));
  }

  [[nodiscard]] STATEKIT_INLINE std::size_t operator[](std::size_t index) const {
    return codes_[index];
  }

 private:
  std::array<std::uint8_t, Count> codes_;
};

inline void decode_q4_0(const std::byte* block, float* __restrict out) {
  const float scale = half_at(block);
  Codes<32> codes;
  codes.add<4, 16>(block + 2);
  for (std::size_t at = 0; at < 32; ++at) out[at] = scale * codes.number(at, 8);
}

inline void decode_q4_1(const std::byte* block, float* __restrict out) {
  const float scale = half_at(block);
  const float least = half_at(block + 2);
  Codes<32> codes;
  codes.add<4, 16>(block + 4);
  for (std::size_t at = 0; at < 32; ++at) out[at] = scale * codes.number(at) + least;
}

inline void decode_q5_0(const std::byte* block, float* __restrict out) {
  const float scale = half_at(block);
  Codes<32> codes;
  codes.add<4, 16>(block + 6).add<1, 1, 4>(block + 2);
  for (std::size_t at = 0; at < 32; ++at) out[at] = scale * codes.number(at, 16);
}

inline void decode_q5_1(const std::byte* block, float* __restrict out) {
  const float scale = half_at(block);
  const float least = half_at(block + 2);
  Codes<32> codes;
  codes.add<4, 16>(block + 8).add<1, 1, 4>(block + 4);
  for (std::size_t at = 0; at < 32; ++at) out[at] = scale * codes.number(at) + least;
}

inline void decode_q8_0(const std::byte* block, float* __restrict out) {
  const float scale = half_at(block);
  Codes<32> codes;
  codes.add<8, 32>(block + 2);
  for (std::size_t at = 0; at < 32; ++at) out[at] = scale * codes.number(at);
}

/// Sixteen groups of 16, each with a scale and an offset of 4 bits.
inline void decode_q2_k(const std::byte* block, float* __restrict out) {
  const float scale_unit = half_at(block + 80);
  const float offset_unit = half_at(block + 82);
  Codes<32> groups;
  groups.add<4, 16>(block);
  Codes<256> codes;
  codes.add<2, 32>(block + 16);
  for (std::size_t group = 0; group < 16; ++group, out += 16) {
    const float scale = scale_unit * groups.number(group);
    const float offset = offset_unit * groups.number(16 + group);
    for (std::size_t at = 0; at < 16; ++at)
      out[at] = scale * codes.number(16 * group + at) - offset;
  }
}

/// Sixteen groups of 16, each with a scale that has a sign.
STATEKIT_INLINE void scale_groups(float unit, const Codes<16>& scales, int scale_zero,
                                  const Codes<256>& codes, int zero, float* __restrict out) {
  for (std::size_t group = 0; group < 16; ++group, out += 16) {
    const float scale = unit * scales.number(group, scale_zero);
    for (std::size_t at = 0; at < 16; ++at) out[at] = scale * codes.number(16 * group + at, zero);
  }
}

inline void decode_q3_k(const std::byte* block, float* __restrict out) {
  Codes<16> scales;
  scales.add<4, 8>(block + 96).add<2, 4, 4>(block + 104);
  Codes<256> codes;
  codes.add<2, 32>(block + 32).add<1, 32, 2>(block);
  scale_groups(half_at(block + 108), scales, 32, codes, 4, out);
}

inline void decode_q6_k(const std::byte* block, float* __restrict out) {
  Codes<16> scales;
  scales.add<8, 16>(block + 192);
  Codes<256> codes;
  codes.add<4, 64>(block).add<2, 32, 4>(block + 128);
  scale_groups(half_at(block + 208), scales, 0, codes, 32, out);
}

/// Eight groups of 32, each with a scale and an offset of 6 bits. Those of the first four are in
/// the low bits of 8 bytes, and the others' in the top bits of those bytes and in 4 more.
STATEKIT_INLINE void scale_and_offset_groups(const std::byte* block, const Codes<256>& codes,
                                             float* __restrict out) {
  const float scale_unit = half_at(block);
  const float offset_unit = half_at(block + 2);
  for (std::size_t group = 0; group < 8; ++group, out += 32) {
    const auto six_bits = [&](std::size_t row) {
      const auto own = static_cast<unsigned>(block[4 + 4 * row + group % 4]);
      const auto extra = static_cast<unsigned>(block[12 + group % 4]);
      return static_cast<float>(group < 4 ? own & 63U : own >> 6U << 4U | (extra >> 4 * row & 15U));
    };
    const float scale = scale_unit * six_bits(0);
    const float offset = offset_unit * six_bits(1);
    for (std::size_t at = 0; at < 32; ++at)
      out[at] = scale * codes.number(32 * group + at) - offset;
  }
}

inline void decode_q4_k(const std::byte* block, float* __restrict out) {
  Codes<256> codes;
  scale_and_offset_groups(block, codes.add<4, 32>(block + 16), out);
}

inline void decode_q5_k(const std::byte* block, float* __restrict out) {
  Codes<256> codes;
  scale_and_offset_groups(block, codes.add<4, 32>(block + 48).add<1, 32, 4>(block + 16), out);
}

using Levels = std::array<float, 16>;

inline constexpr Levels iq4_levels{-127, -104, -83, -65, -49, -35, -22, -10,
                                   1,    13,   25,  38,  53,  69,  89,  113};

/// Twice the numbers of E2M1, but with no negative zero.
inline constexpr Levels mxfp4_levels{0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};

/// 32 codes of 4 bits, each of which picks a level.
STATEKIT_INLINE void scale_levels(float scale, const Levels& levels, const std::byte* packed,
                                  float* __restrict out) {
  Codes<32> codes;
  codes.add<4, 16>(packed);
  for (std::size_t at = 0; at < 32; ++at) out[at] = scale * levels[codes[at]];
}

inline void decode_iq4_nl(const std::byte* block, float* __restrict out) {
  scale_levels(half_at(block), iq4_levels, block + 2, out);
}

inline void decode_iq4_xs(const std::byte* block, float* __restrict out) {
  const float unit = half_at(block);
  Codes<8> scales;
  scales.add<4, 1>(block + 4).add<2, 1, 4>(block + 2);
  for (std::size_t group = 0; group < 8; ++group) {
    scale_levels(unit * scales.number(group, 32), iq4_levels, block + 8 + 16 * group,
                 out + 32 * group);
  }
}

inline void decode_mxfp4(const std::byte* block, float* __restrict out) {
  // The scale is 2^(exponent - 128), which is subnormal below 2. ggml has no NaN at 255.
  const auto exponent = static_cast<std::uint32_t>(block[0]);
  const std::uint32_t bits = exponent < 2 ? 0x00200000U << exponent : (exponent - 1) << 23U;
  scale_levels(std::bit_cast<float>(bits), mxfp4_levels, block + 1, out);
}

}  // namespace statekit::detail::ggml
