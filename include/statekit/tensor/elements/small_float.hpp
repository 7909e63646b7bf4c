// small_float.hpp: one class for all the floats that are narrower than `float`.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>

namespace statekit::detail {

/// What a float format does with its special codes.
enum class FloatCodes : std::uint8_t {
  Ieee,                ///< The top exponent holds infinity and the NaNs.
  Finite,              ///< No infinity; all ones is NaN.
  FiniteUnsignedZero,  ///< No infinity; the code of -0 is NaN.
  PowersOfTwo,         ///< No sign, zero or infinity; all ones is NaN.
};

/// A float held as its bits. It has no arithmetic of its own: it widens to `float` exactly.
template <class Bits, int MantissaBits, int Bias, FloatCodes Codes>
class SmallFloat {
 public:
  SmallFloat() = default;

  /// Rounds to nearest, ties to even. What is too large becomes infinity, or NaN without one.
  constexpr explicit SmallFloat(double value) noexcept : bits_(static_cast<Bits>(encode(value))) {}

  [[nodiscard]] static constexpr SmallFloat from_bits(Bits bits) noexcept {
    return std::bit_cast<SmallFloat>(bits);
  }
  [[nodiscard]] constexpr Bits bits() const noexcept { return bits_; }

  // NOLINTNEXTLINE(*-explicit-constructor): widening loses nothing.
  constexpr operator float() const noexcept {
    if constexpr (Codes == FloatCodes::Ieee && Bias == 127) {
      return std::bit_cast<float>(std::uint32_t{bits_} << 16U);
    } else {
      if (bits_ == nan) return std::numeric_limits<float>::quiet_NaN();
      const auto magnitude = static_cast<float>(decode_magnitude(bits_ & all_ones));
      return (bits_ & sign_bit) != 0 ? -magnitude : magnitude;
    }
  }

 private:
  static constexpr std::uint64_t one = 1;
  static constexpr int dropped_bits = 52 - MantissaBits;  // Of a double's mantissa.
  static constexpr bool is_signed = Codes != FloatCodes::PowersOfTwo;
  static constexpr std::uint64_t sign_bit = one << (8 * sizeof(Bits) - (is_signed ? 1 : 0));
  static constexpr std::uint64_t all_ones = sign_bit - 1;
  static constexpr std::uint64_t smallest_normal = is_signed ? one << MantissaBits : 0;
  /// The first code past the finite ones.
  static constexpr std::uint64_t overflow = [] {
    if (Codes == FloatCodes::Ieee) return sign_bit - smallest_normal;
    return Codes == FloatCodes::FiniteUnsignedZero ? sign_bit : all_ones;
  }();
  static constexpr std::uint64_t nan =
      Codes == FloatCodes::Ieee ? overflow + smallest_normal / 2 : overflow;

  static constexpr double decode_magnitude(std::uint64_t code) noexcept {
    constexpr std::uint64_t rebias = std::uint64_t{1023 - Bias} << 52U;
    if (code >= overflow) {
      return Codes == FloatCodes::Ieee && code == overflow
                 ? std::numeric_limits<double>::infinity()
                 : std::numeric_limits<double>::quiet_NaN();
    }
    if (is_signed && code >> MantissaBits == 0) {
      constexpr std::uint64_t unit = std::uint64_t{1024 - Bias - MantissaBits} << 52U;
      return static_cast<double>(code) * std::bit_cast<double>(unit);
    }
    return std::bit_cast<double>((code << dropped_bits) + rebias);
  }

  static constexpr std::uint64_t shift_rounding(std::uint64_t value, int shift) noexcept {
    return (value + (one << (shift - 1)) - 1 + ((value >> shift) & 1U)) >> shift;
  }

  static constexpr std::uint64_t encode(double value) noexcept {
    const auto wide = std::bit_cast<std::uint64_t>(value);
    const std::uint64_t magnitude = wide & ~(one << 63U);
    const std::uint64_t sign = (wide >> 63U) * sign_bit;
    if (!is_signed && (sign != 0 || magnitude == 0)) return nan;
    if (magnitude > std::uint64_t{0x7FF} << 52U) return nan | sign;

    const std::uint64_t significand = (magnitude & ((one << 52U) - 1)) | (one << 52U);
    const int exponent = static_cast<int>(magnitude >> 52U) - 1023 + Bias;
    std::uint64_t code = 0;
    if (exponent >= (is_signed ? 1 : 0)) {
      // A significand that rounds up to two carries into the exponent.
      code = shift_rounding(significand, dropped_bits) - (one << MantissaBits) +
             (static_cast<std::uint64_t>(exponent) << MantissaBits);
    } else if (is_signed && exponent >= -MantissaBits) {
      code = shift_rounding(significand, dropped_bits + 1 - exponent);
    }
    if (Codes == FloatCodes::FiniteUnsignedZero && code == 0) return 0;
    return (code < overflow ? code : overflow) | sign;
  }

  Bits bits_ = 0;
};

}  // namespace statekit::detail
