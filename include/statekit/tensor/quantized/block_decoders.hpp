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
#include "statekit/tensor/quantized/code_scaler.hpp"

namespace statekit::detail::ggml {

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

  /// `add<1, 1, 4>`, which compilers would do a bit at a time.
  STATEKIT_INLINE Codes& add_fifth_bits(const std::byte* packed) {
    constexpr std::uint64_t each_byte = 0x0101010101010101;
    for (std::size_t at = 0; at < Count; at += 16, packed += 2) {
      const Vector<std::uint64_t, 16> copies{each_byte * static_cast<std::uint64_t>(packed[0]),
                                             each_byte * static_cast<std::uint64_t>(packed[1])};
      // Byte n keeps only its bit n, which the sum carries to the top.
      const auto tops = ((copies & 0x8040201008040201U) + each_byte * 0x7F) & each_byte * 0x80;
      Vector<std::uint64_t, 16> codes;
      load_vector(codes, &codes_[at]);
      store_vector(&codes_[at], codes | tops >> 3U);
    }
    return *this;
  }

  /// The number less `zero`, in 8 bits with a sign.
  [[nodiscard]] STATEKIT_INLINE float number(std::size_t index, int zero = 0) const {
    return static_cast<float>(static_cast<std::int8_t>(codes_[index] - zero));
  }

  [[nodiscard]] STATEKIT_INLINE const std::uint8_t* from(std::size_t index) const {
    return codes_.data() + index;
  }

 private:
  std::array<std::uint8_t, Count> codes_;
};

STATEKIT_INLINE void decode_q4_0(CodeScaler scaler, const std::byte* block, float* __restrict out) {
  const float scale = scaler.half_at(block);
  Codes<32> codes;
  codes.add<4, 16>(block + 2);
  scaler.scale_32(codes.from(0), 8, {scale}, out);
}

STATEKIT_INLINE void decode_q4_1(CodeScaler scaler, const std::byte* block, float* __restrict out) {
  const float scale = scaler.half_at(block);
  const float least = scaler.half_at(block + 2);
  Codes<32> codes;
  codes.add<4, 16>(block + 4);
  scaler.scale_32(codes.from(0), 0, {scale, Scaling::Plus, least}, out);
}

STATEKIT_INLINE void decode_q5_0(CodeScaler scaler, const std::byte* block, float* __restrict out) {
  const float scale = scaler.half_at(block);
  Codes<32> codes;
  codes.add<4, 16>(block + 6).add_fifth_bits(block + 2);
  scaler.scale_32(codes.from(0), 16, {scale}, out);
}

STATEKIT_INLINE void decode_q5_1(CodeScaler scaler, const std::byte* block, float* __restrict out) {
  const float scale = scaler.half_at(block);
  const float least = scaler.half_at(block + 2);
  Codes<32> codes;
  codes.add<4, 16>(block + 8).add_fifth_bits(block + 4);
  scaler.scale_32(codes.from(0), 0, {scale, Scaling::Plus, least}, out);
}

STATEKIT_INLINE void decode_q8_0(CodeScaler scaler, const std::byte* block, float* __restrict out) {
  scaler.scale_32(block + 2, 0, {scaler.half_at(block)}, out);
}

/// Sixteen groups of 16, each with a scale and an offset of 4 bits.
STATEKIT_INLINE void decode_q2_k(CodeScaler scaler, const std::byte* block, float* __restrict out) {
  const float scale_unit = scaler.half_at(block + 80);
  const float offset_unit = scaler.half_at(block + 82);
  Codes<32> groups;
  groups.add<4, 16>(block);
  Codes<256> codes;
  codes.add<2, 32>(block + 16);
  for (std::size_t group = 0; group < 16; ++group, out += 16) {
    const float scale = scale_unit * groups.number(group);
    const float offset = offset_unit * groups.number(16 + group);
    scaler.scale_16(codes.from(16 * group), 0, {scale, Scaling::Minus, offset}, out);
  }
}

/// Sixteen groups of 16, each with a scale that has a sign.
STATEKIT_INLINE void scale_groups(CodeScaler scaler, float unit, const Codes<16>& scales,
                                  int scale_zero, const Codes<256>& codes, int zero,
                                  float* __restrict out) {
  for (std::size_t group = 0; group < 16; ++group, out += 16) {
    const float scale = unit * scales.number(group, scale_zero);
    scaler.scale_16(codes.from(16 * group), zero, {scale}, out);
  }
}

STATEKIT_INLINE void decode_q3_k(CodeScaler scaler, const std::byte* block, float* __restrict out) {
  Codes<16> scales;
  scales.add<4, 8>(block + 96).add<2, 4, 4>(block + 104);
  Codes<256> codes;
  codes.add<2, 32>(block + 32).add<1, 32, 2>(block);
  scale_groups(scaler, scaler.half_at(block + 108), scales, 32, codes, 4, out);
}

STATEKIT_INLINE void decode_q6_k(CodeScaler scaler, const std::byte* block, float* __restrict out) {
  Codes<16> scales;
  scales.add<8, 16>(block + 192);
  Codes<256> codes;
  codes.add<4, 64>(block).add<2, 32, 4>(block + 128);
  scale_groups(scaler, scaler.half_at(block + 208), scales, 0, codes, 32, out);
}

/// Eight groups of 32, each with a scale and an offset of 6 bits. Those of the first four are in
/// the low bits of 8 bytes, and the others' in the top bits of those bytes and in 4 more.
STATEKIT_INLINE void scale_and_offset_groups(CodeScaler scaler, const std::byte* block,
                                             const Codes<256>& codes, float* __restrict out) {
  const float scale_unit = scaler.half_at(block);
  const float offset_unit = scaler.half_at(block + 2);
  for (std::size_t group = 0; group < 8; ++group, out += 32) {
    const auto six_bits = [&](std::size_t row) {
      const auto own = static_cast<unsigned>(block[4 + 4 * row + group % 4]);
      const auto extra = static_cast<unsigned>(block[12 + group % 4]);
      return static_cast<float>(group < 4 ? own & 63U : own >> 6U << 4U | (extra >> 4 * row & 15U));
    };
    const float scale = scale_unit * six_bits(0);
    const float offset = offset_unit * six_bits(1);
    scaler.scale_32(codes.from(32 * group), 0, {scale, Scaling::Minus, offset}, out);
  }
}

STATEKIT_INLINE void decode_q4_k(CodeScaler scaler, const std::byte* block, float* __restrict out) {
  Codes<256> codes;
  scale_and_offset_groups(scaler, block, codes.add<4, 32>(block + 16), out);
}

STATEKIT_INLINE void decode_q5_k(CodeScaler scaler, const std::byte* block, float* __restrict out) {
  Codes<256> codes;
  scale_and_offset_groups(scaler, block, codes.add<4, 32>(block + 48).add<1, 32, 4>(block + 16),
                          out);
}

inline constexpr Levels iq4_levels({-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69,
                                    89, 113});

/// Twice the numbers of E2M1, but with no negative zero.
inline constexpr Levels mxfp4_levels({0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12});

/// 32 codes of 4 bits, each of which picks a level.
STATEKIT_INLINE void scale_levels(CodeScaler scaler, float scale, const Levels& levels,
                                  const std::byte* packed, float* __restrict out) {
  Codes<32> codes;
  codes.add<4, 16>(packed);
  scaler.scale_32(codes.from(0), 0, {scale}, out, &levels);
}

STATEKIT_INLINE void decode_iq4_nl(CodeScaler scaler, const std::byte* block,
                                   float* __restrict out) {
  scale_levels(scaler, scaler.half_at(block), iq4_levels, block + 2, out);
}

STATEKIT_INLINE void decode_iq4_xs(CodeScaler scaler, const std::byte* block,
                                   float* __restrict out) {
  const float unit = scaler.half_at(block);
  Codes<8> scales;
  scales.add<4, 1>(block + 4).add<2, 1, 4>(block + 2);
  for (std::size_t group = 0; group < 8; ++group) {
    scale_levels(scaler, unit * scales.number(group, 32), iq4_levels, block + 8 + 16 * group,
                 out + 32 * group);
  }
}

STATEKIT_INLINE void decode_mxfp4(CodeScaler scaler, const std::byte* block,
                                  float* __restrict out) {
  // The scale is 2^(exponent - 128), which is subnormal below 2. ggml has no NaN at 255.
  const auto exponent = static_cast<std::uint32_t>(block[0]);
  const std::uint32_t bits = exponent < 2 ? 0x00200000U << exponent : (exponent - 1) << 23U;
  scale_levels(scaler, std::bit_cast<float>(bits), mxfp4_levels, block + 1, out);
}

}  // namespace statekit::detail::ggml
