// packing.hpp: arrays of numbers, each stored in the one narrowest type that holds them all.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <type_traits>
#include <utility>

#include "statekit/binary/wire.hpp"
#include "statekit/core/numbers.hpp"
#include "statekit/reflect/category.hpp"

namespace statekit::detail {

/// Gathers what decides the type of some integers.
class IntegerRangeOf {
 public:
  void add(const Integer& number) {
    magnitudes_ |= number.negative ? ~number.bits : number.bits;
    negative_ |= number.negative;
  }

  /// False if both a negative number and one past int64 were added.
  [[nodiscard]] bool has_type() const { return !negative_ || magnitudes_ >> 63U == 0; }

  /// Unsigned, unless a number is negative.
  [[nodiscard]] unsigned type() const {
    const std::uint64_t span = magnitudes_ << (negative_ ? 1U : 0U);
    return (negative_ ? unsigned{wire::I8} : unsigned{wire::U8}) + (span > 0xFF ? 1U : 0U) +
           (span > 0xFFFF ? 1U : 0U) + (span > 0xFFFFFFFF ? 1U : 0U);
  }

 private:
  std::uint64_t magnitudes_ = 0;
  bool negative_ = false;
};

template <class Number>
[[gnu::always_inline]] inline unsigned packed_type(std::span<const Number> values) {
  if constexpr (std::is_same_v<Number, float>) {
    return wire::F32;
  } else if constexpr (std::is_same_v<Number, double>) {
    for (const double value : values) {
      if (!is_exact_float(value)) return wire::F64;
    }
    return wire::F32;
  } else if constexpr (std::is_same_v<integer_t<Number>, std::uint8_t>) {
    return wire::U8;
  } else {
    // One pass of ORs settles the usual case, in which nothing is negative.
    integer_t<Number> all = 0;
    for (const Number value : values) all |= static_cast<integer_t<Number>>(value);
    IntegerRangeOf range;
    if (!Integer::of(all).negative) {
      range.add(Integer::of(all));
    } else {
      for (const Number value : values)
        range.add(Integer::of(static_cast<integer_t<Number>>(value)));
    }
    return range.type();
  }
}

/// Writes `values` as `type`, and may scribble on the 8 bytes after them.
template <class Number>
[[gnu::always_inline]] inline void pack(char* to, std::span<const Number> values, unsigned type) {
  const std::size_t width = wire::size_of(type);
  if (width == sizeof(Number)) {
    std::memcpy(to, values.data(), values.size_bytes());
    return;
  }
  for (const Number value : values) {
    if constexpr (std::is_floating_point_v<Number>) {
      store_raw(to, narrow(static_cast<double>(value)));
    } else {
      store_raw(to, value);  // The next number overwrites the excess, so width costs no branch.
    }
    to += width;
  }
}

/// The integer of that type at `from`. The 8 bytes that end with it must be readable, as they are
/// in a message, whose header comes first.
[[gnu::always_inline]] inline Integer unpack_integer(const char* from, unsigned type) {
  const auto unused_bits = static_cast<unsigned>(64 - 8 * wire::size_of(type));
  const auto raised = load_raw<std::uint64_t>(from - unused_bits / 8);
  return type < wire::I8 ? Integer::of(raised >> unused_bits)
                         : Integer::of(static_cast<std::int64_t>(raised) >> unused_bits);
}

inline double unpack_real(const char* from, unsigned type) {
  return type == wire::F32 ? widen(load_raw<float>(from)) : load_raw<double>(from);
}

/// Copies numbers that fit as they are. False leaves the rest to the rules for single numbers,
/// which also word the error.
template <class Number>
inline bool unpack(Number* to, const char* from, std::size_t count, unsigned type) {
  if (count == 0) return true;
  const std::size_t width = wire::size_of(type);
  if constexpr (std::is_floating_point_v<Number>) {
    if (type < wire::F32 || width > sizeof(Number)) return false;
    if (width == sizeof(Number)) {
      std::memcpy(to, from, count * width);
    } else {
      for (std::size_t at = 0; at < count; ++at) {
        to[at] = static_cast<Number>(unpack_real(from + at * width, type));
      }
    }
    return true;
  } else {
    using Plain = integer_t<Number>;
    if (type >= wire::F32) return false;
    if (width == sizeof(Number) && (type >= wire::I8) == std::is_signed_v<Plain>) {
      std::memcpy(to, from, count * width);
      return true;
    }
    bool fits = true;
    for (std::size_t at = 0; at < count; ++at) {
      const Integer number = unpack_integer(from + at * width, type);
      fits &= number.fits<Plain>();
      to[at] = static_cast<Number>(number.bits);
    }
    return fits;
  }
}

}  // namespace statekit::detail
