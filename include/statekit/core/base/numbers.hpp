// numbers.hpp: integers of any width, and float conversions that keep every bit.
#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "statekit/core/base/text.hpp"

namespace statekit::detail {

/// An integer as a reader found it.
struct Integer {
  std::uint64_t bits = 0;  ///< An int64 if negative, else a uint64; unused if wide.
  bool negative = false;
  /// For what neither type holds: the shortest two's complement form, lowest byte first. Borrowed.
  std::string_view wide{};

  template <class Number>
  static constexpr Integer of(Number number) {
    if constexpr (std::is_signed_v<Number>) {
      return {static_cast<std::uint64_t>(static_cast<std::int64_t>(number)), number < 0};
    } else {
      return {number, false};
    }
  }

  /// From two's complement bytes of any length, lowest first.
  static Integer from_bytes(std::string_view bytes);

  template <class Number>
  [[nodiscard]] constexpr bool fits() const {
    using Range = std::numeric_limits<Number>;
    if (!wide.empty()) return false;
    return negative ? static_cast<std::int64_t>(bits) >= static_cast<std::int64_t>(Range::min())
                    : bits <= static_cast<std::uint64_t>(Range::max());
  }

  /// The absolute value, lowest byte first.
  [[nodiscard]] std::string magnitude() const {
    std::string bytes(wide.empty() ? std::string_view(reinterpret_cast<const char*>(&bits), 8)
                                   : wide);
    if (!negative) return bytes;
    unsigned carry = 1;
    for (char& byte : bytes) {
      carry += 0xFFU - static_cast<unsigned char>(byte);
      byte = static_cast<char>(carry);
      carry >>= 8U;
    }
    return bytes;
  }
};

/// The double that equals `number`, if there is one.
inline std::optional<double> exact_double(const Integer& number) {
  if (number.fits<std::int32_t>()) return static_cast<std::int32_t>(number.bits);
  const std::string bytes = number.magnitude();
  const std::size_t low = bytes.find_first_not_of('\0');
  const std::size_t size = bytes.find_last_not_of('\0') + 1 - low;
  if (size > 8 || low + size > 128) return std::nullopt;
  std::uint64_t digits = 0;
  std::memcpy(&digits, bytes.data() + low, size);
  if (64 - std::countl_zero(digits) - std::countr_zero(digits) > 53) return std::nullopt;
  const double result = std::ldexp(static_cast<double>(digits), static_cast<int>(8 * low));
  return number.negative ? -result : result;
}

/// Decimal digits, or only the width of a number too long to read.
[[gnu::cold]] std::string to_text(const Integer& number);

inline constexpr unsigned extra_fraction_bits = 29;  // That a double has over a float.
inline constexpr std::uint32_t float_fraction = 0x007FFFFF;
inline constexpr std::uint32_t float_exponent = 0x7F800000;
inline constexpr std::uint64_t double_exponent = 0x7FF0000000000000;

/// Like a cast, but a NaN keeps its payload and stays signalling, and a subnormal survives a CPU
/// that is set to flush them.
inline double widen(float number) {
  const auto bits = std::bit_cast<std::uint32_t>(number);
  const std::uint32_t exponent = bits & float_exponent;
  if (exponent != 0 && exponent != float_exponent) [[likely]] {
    return static_cast<double>(number);
  }
  const std::uint32_t fraction = bits & float_fraction;
  const std::uint64_t magnitude = exponent == 0 ? std::bit_cast<std::uint64_t>(fraction * 0x1p-149)
                                                : double_exponent | std::uint64_t{fraction}
                                                                        << extra_fraction_bits;
  return std::bit_cast<double>(std::uint64_t{bits >> 31U} << 63U | magnitude);
}

/// Rounds to nearest, overflowing to infinity. The inverse of `widen`.
inline float narrow(double number) {
  const auto bits = std::bit_cast<std::uint64_t>(number);
  const std::uint64_t magnitude = bits & ~(std::uint64_t{1} << 63U);
  auto result = static_cast<std::uint32_t>(bits >> 63U << 31U);
  if (magnitude > double_exponent) [[unlikely]] {
    const auto payload = static_cast<std::uint32_t>(bits >> extra_fraction_bits) & float_fraction;
    result |= float_exponent | (payload != 0 ? payload : (float_fraction + 1) / 2);
  } else if (magnitude < std::bit_cast<std::uint64_t>(0x1p-126)) [[unlikely]] {
    result |= static_cast<std::uint32_t>(std::lrint(std::bit_cast<double>(magnitude) * 0x1p149));
  } else {
    return static_cast<float>(number);
  }
  return std::bit_cast<float>(result);
}

inline bool same_bits(double left, double right) {
  return std::bit_cast<std::uint64_t>(left) == std::bit_cast<std::uint64_t>(right);
}

inline bool is_exact_float(double number) {
  const bool short_enough = std::bit_cast<std::uint64_t>(number) << (64 - extra_fraction_bits) == 0;
  return short_enough && same_bits(widen(narrow(number)), number);
}

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/core/base/numbers.ipp"
#endif
