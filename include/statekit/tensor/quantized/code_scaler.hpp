// code_scaler.hpp: the steps that turn a block's small integers into floats.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "statekit/core/base/vectors.hpp"
#include "statekit/core/bytes.hpp"

namespace statekit::detail::ggml {

/// `scale` times a number, to which `offset` may be added, or from which it may be taken. Adding
/// nothing differs from adding 0, and taking a NaN from adding its negative, in the result's sign.
struct Scaling {
  enum Sum : std::uint8_t { None, Plus, Minus };

  float scale;
  Sum sum = None;
  float offset = 0;

  template <class Floats>
  STATEKIT_INLINE void apply(Floats& numbers) const {
    numbers = scale * numbers;
    if (sum == Plus) numbers = numbers + offset;
    if (sum == Minus) numbers = numbers - offset;
  }
};

/// What each code of 4 bits stands for.
struct Levels {
  constexpr explicit Levels(const std::array<std::int8_t, 16>& levels) : bytes(levels) {
    for (std::size_t code = 0; code < 16; ++code) floats[code] = levels[code];
  }

  std::array<std::int8_t, 16> bytes;
  std::array<float, 16> floats{};
};

#ifdef __x86_64__

[[STATEKIT_VECTORS]] inline float half_by_vectors(std::uint32_t bits) {
  Vector<float, 16> floats;
  __asm__("vcvtph2ps {%1, %0|%0, %1}"
          : "=x"(floats)
          : "x"(Vector<std::uint32_t, 16>{bits, 0, 0, 0}));
  return floats[0];
}

/// Writes 16 floats. `levels` may be null.
[[STATEKIT_VECTORS]] inline void scale_by_vectors(const void* codes, int zero, const Levels* levels,
                                                  Scaling scaling, float* out) {
  Vector<std::uint8_t, 16> bytes;
  load_vector(bytes, codes);
  bytes -= static_cast<std::uint8_t>(zero);
  if (levels != nullptr) {
    Vector<std::uint8_t, 16> table;
    load_vector(table, &levels->bytes);
    __asm__("vpshufb {%2, %1, %0|%0, %1, %2}" : "=x"(bytes) : "x"(table), "x"(bytes));
  }
  auto halves = reinterpret_cast<Vector<std::uint64_t, 16>>(bytes);
  STATEKIT_UNROLL(2)
  for (std::size_t at = 0; at < 16;
       at += 8, halves = Vector<std::uint64_t, 16>{halves[1], halves[1]}) {
    Vector<std::int32_t> integers;
    __asm__("vpmovsxbd {%1, %0|%0, %1}" : "=x"(integers) : "x"(halves));
    Vector<float> floats = __builtin_convertvector(integers, Vector<float>);
    scaling.apply(floats);
    store_vector(out + at, floats);
  }
}

#endif

/// A decoder is inlined into two loops, and in each `uses_avx2` is a constant. The plain steps are
/// written so that compilers make SSE2 or NEON of them.
struct CodeScaler {
  bool uses_avx2;

  /// A float16. Unlike that class, it keeps the payload of a NaN, as ggml does.
  [[nodiscard]] STATEKIT_INLINE float half_at(const std::byte* at) const {
    const std::uint32_t bits = load_raw<std::uint16_t>(at);
#ifdef __x86_64__
    if (uses_avx2) return half_by_vectors(bits);
#endif
    const std::uint32_t size = bits & 0x7FFFU;
    const std::uint32_t rebias = size < 0x7C00U ? 127 - 15 : 255 - 31;
    const std::uint32_t wide =
        size < 0x0400U ? std::bit_cast<std::uint32_t>(static_cast<float>(size) * 0x1p-24F)
                       : (size << 13U) + (rebias << 23U);
    return std::bit_cast<float>(bits >> 15U << 31U | wide);
  }

  /// Writes 16 floats, from 16 bytes less `zero`, which have a sign, or else pick from `levels`.
  STATEKIT_INLINE void scale_16(const void* codes, int zero, Scaling scaling, float* __restrict out,
                                const Levels* levels = nullptr) const {
#ifdef __x86_64__
    if (uses_avx2) return scale_by_vectors(codes, zero, levels, scaling, out);
#endif
    const auto* __restrict bytes = static_cast<const std::uint8_t*>(codes);
    for (std::size_t at = 0; at < 16; ++at) {
      float number = levels != nullptr
                         ? levels->floats[bytes[at]]
                         : static_cast<float>(static_cast<std::int8_t>(bytes[at] - zero));
      scaling.apply(number);
      out[at] = number;
    }
  }

  STATEKIT_INLINE void scale_32(const void* codes, int zero, Scaling scaling, float* __restrict out,
                                const Levels* levels = nullptr) const {
    scale_16(codes, zero, scaling, out, levels);
    scale_16(static_cast<const std::uint8_t*>(codes) + 16, zero, scaling, out + 16, levels);
  }
};

}  // namespace statekit::detail::ggml
