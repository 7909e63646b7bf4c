// vector_cast.hpp: casts among the four common floats, by vector instructions.
//
// Every number passes through the bits of a `float`. The results are those of small_float.hpp.
#pragma once

#include <cstddef>
#include <cstdint>

#include "statekit/core/base/vectors.hpp"
#include "statekit/tensor/dtype.hpp"

namespace statekit::detail::vector_cast {

#if defined(__x86_64__) || defined(__aarch64__)

/// The bits of floats, and as many numbers of 16 bits.
template <std::size_t Size>
using Bits = Vector<std::uint32_t, Size>;
template <std::size_t Size>
using Halves = Vector<std::uint16_t, Size / 2>;

// `from_half` and `to_half` convert float16. `extend` and `shorten` convert integers below 2^16,
// which g++ would do in pieces.

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#ifdef __x86_64__

#define STATEKIT_STEP(target, name, Out, In, instruction)        \
  [[target]] inline void name(Out& out, const In& in) noexcept { \
    __asm__(instruction : "=x"(out) : "x"(in));                  \
  }
STATEKIT_STEP(STATEKIT_VECTORS, from_half, Bits<32>, Halves<32>, "vcvtph2ps {%1, %0|%0, %1}")
STATEKIT_STEP(STATEKIT_VECTORS, to_half, Halves<32>, Bits<32>, "vcvtps2ph {$0, %1, %0|%0, %1, 0}")
STATEKIT_STEP(STATEKIT_VECTORS, extend, Bits<32>, Halves<32>, "vpmovzxwd {%1, %0|%0, %1}")
STATEKIT_STEP(STATEKIT_VECTORS, shorten, Halves<32>, Bits<32>,
              "vpackusdw {%1, %1, %t0|%t0, %1, %1}; vpermq {$8, %t0, %t0|%t0, %t0, 8}")
STATEKIT_STEP(STATEKIT_WIDE_VECTORS, from_half, Bits<64>, Halves<64>, "vcvtph2ps {%1, %0|%0, %1}")
STATEKIT_STEP(STATEKIT_WIDE_VECTORS, to_half, Halves<64>, Bits<64>,
              "vcvtps2ph {$0, %1, %0|%0, %1, 0}")
STATEKIT_STEP(STATEKIT_WIDE_VECTORS, extend, Bits<64>, Halves<64>, "vpmovzxwd {%1, %0|%0, %1}")
STATEKIT_STEP(STATEKIT_WIDE_VECTORS, shorten, Halves<64>, Bits<64>, "vpmovdw {%1, %0|%0, %1}")

#else

#define STATEKIT_STEP(name, Out, In, instruction) \
  inline void name(Out& out, const In& in) noexcept { __asm__(instruction : "=w"(out) : "w"(in)); }
STATEKIT_STEP(from_half, Bits<16>, Halves<16>, "fcvtl %0.4s, %1.4h")
STATEKIT_STEP(to_half, Halves<16>, Bits<16>, "fcvtn %0.4h, %1.4s")
STATEKIT_STEP(extend, Bits<16>, Halves<16>, "uxtl %0.4s, %1.4h")
STATEKIT_STEP(shorten, Halves<16>, Bits<16>, "xtn %0.4h, %1.4s")

#endif
#undef STATEKIT_STEP
// NOLINTEND(bugprone-macro-parentheses)

/// The types are chosen inside the loop, where the branches cost less than the wait for memory.
/// A loop for each pair would take ten times as long to compile.
template <std::size_t Size>
STATEKIT_INLINE std::size_t cast_lanes(DType from, DType to, const std::byte* in, std::byte* out,
                                       std::size_t count) noexcept {
  using Floats = Vector<float, Size>;
  using Doubles = Vector<double, 2 * Size>;
  constexpr std::size_t lanes = Size / sizeof(float);
  constexpr std::uint32_t quiet_bit = 0x00400000;
  // A NaN keeps its sign and becomes quiet. It loses its payload as it enters a 16-bit float, or
  // leaves float16.
  const std::uint32_t lost = from == DType::Float16 || item_size(to) == 2 ? quiet_bit - 1 : 0;
  std::size_t done = 0;
  for (; count - done >= lanes; done += lanes) {
    Bits<Size> bits;
    Halves<Size> halves;
    if (from == DType::Float32) {
      load_vector(bits, in + 4 * done);
    } else if (from == DType::BFloat16) {
      load_vector(halves, in + 2 * done);
      extend(bits, halves);
      bits <<= 16U;
    } else if (from == DType::Float16) {
      load_vector(halves, in + 2 * done);
      from_half(bits, halves);
    } else {
      Doubles doubles;
      load_vector(doubles, in + 8 * done);
      bits = reinterpret_cast<Bits<Size>>(__builtin_convertvector(doubles, Floats));
    }

    const Bits<Size> is_nan = -((0x7F800000U - (bits & 0x7FFFFFFFU)) >> 31U);
    bits = (bits & ~(is_nan & lost)) | (is_nan & quiet_bit);

    if (to == DType::Float32) {
      store_vector(out + 4 * done, bits);
    } else if (to == DType::BFloat16) {
      shorten(halves, (bits + 0x7FFFU + (bits >> 16U & 1U)) >> 16U);
      store_vector(out + 2 * done, halves);
    } else if (to == DType::Float16) {
      to_half(halves, bits);
      store_vector(out + 2 * done, halves);
    } else {
      store_vector(out + 8 * done,
                   __builtin_convertvector(reinterpret_cast<Floats>(bits), Doubles));
    }
  }
  return done;
}

[[STATEKIT_VECTORS]] inline std::size_t by_vectors(DType from, DType to, const std::byte* in,
                                                   std::byte* out, std::size_t count) noexcept {
  return cast_lanes<vector_size>(from, to, in, out, count);
}

#ifdef __x86_64__
[[STATEKIT_WIDE_VECTORS]] inline std::size_t by_wide_vectors(DType from, DType to,
                                                             const std::byte* in, std::byte* out,
                                                             std::size_t count) noexcept {
  return cast_lanes<64>(from, to, in, out, count);
}
#endif

/// Casts the elements that fill whole vectors, and returns their number, which is 0 if the types or
/// the CPU do not allow it. It needs a `DefaultFloatMode`.
inline std::size_t cast_leading(DType from, DType to, const std::byte* in, std::byte* out,
                                std::size_t count) noexcept {
  const auto is_common = [](DType dtype) {
    return dtype >= DType::Float16 && dtype <= DType::Float64;
  };
  const bool would_round_twice = from == DType::Float64 && to != DType::Float32;
  if (!is_common(from) || !is_common(to) || would_round_twice) return 0;
#ifdef __x86_64__
  if (cpu::has(cpu::WideVectors)) return by_wide_vectors(from, to, in, out, count);
#endif
  return cpu::has(cpu::Vectors) ? by_vectors(from, to, in, out, count) : 0;
}

#else

inline std::size_t cast_leading(DType, DType, const std::byte*, std::byte*, std::size_t) noexcept {
  return 0;
}

#endif

}  // namespace statekit::detail::vector_cast
