// packing.hpp: arrays of numbers, each stored in the one narrowest type that holds them all.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>
#include <type_traits>

#include "statekit/binary/wire/constants.hpp"
#include "statekit/core/base/numbers.hpp"
#include "statekit/core/inlining.hpp"
#include "statekit/reflect/types/category.hpp"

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
    // By the index of the highest byte in use. A table, since branches here would mispredict.
    static constexpr std::array<std::uint8_t, 8> log_size{0, 1, 2, 2, 3, 3, 3, 3};
    const auto highest = static_cast<unsigned>(63 - std::countl_zero(span | 1U)) / 8;
    return (negative_ ? unsigned{wire::I8} : unsigned{wire::U8}) + log_size[highest];
  }

 private:
  std::uint64_t magnitudes_ = 0;
  bool negative_ = false;
};

template <class Number>
STATEKIT_INLINE unsigned packed_type(std::span<const Number> values) {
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
    if (!Integer::of(all).negative) [[likely]] {
      range.add(Integer::of(all));
    } else {
      for (const Number value : values)
        range.add(Integer::of(static_cast<integer_t<Number>>(value)));
    }
    return range.type();
  }
}

/// Writes `values` as `type` and returns their end. It may scribble on the 8 bytes after that.
template <class Number>
STATEKIT_INLINE char* pack(char* to, std::span<const Number> values, unsigned type) {
  const std::size_t width = wire::size_of(type);
  if (width == sizeof(Number)) {
    std::memcpy(to, values.data(), values.size_bytes());
    return to + values.size_bytes();
  }
  char* const end = to + values.size() * width;
  for (const Number value : values) {
    if constexpr (std::is_floating_point_v<Number>) {
      store_raw(to, narrow(static_cast<double>(value)));
    } else {
      store_raw(to, value);  // The next number overwrites the excess, so width costs no branch.
    }
    to += width;
  }
  return end;
}

/// The integer of that type at `from`. The 8 bytes that end with it must be readable, as they are
/// in a message, whose header comes first.
STATEKIT_INLINE Integer unpack_integer(const char* from, unsigned type) {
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
STATEKIT_INLINE bool unpack(Number* to, const char* from, std::size_t count, unsigned type) {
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
    using Bare = integer_t<Number>;
    if (type >= wire::F32) return false;
    if (width == sizeof(Number) && (type >= wire::I8) == std::is_signed_v<Bare>) {
      std::memcpy(to, from, count * width);
      return true;
    }
    if (width < sizeof(Number) && type < wire::I8) [[likely]] {
      for (Number* end = to + count; to != end; from += width) {
        *to++ = static_cast<Number>(unpack_integer(from, type).bits);
      }
      return true;
    }
    bool fits = true;
    for (std::size_t at = 0; at < count; ++at) {
      const Integer number = unpack_integer(from + at * width, type);
      fits &= number.fits<Bare>();
      to[at] = static_cast<Number>(number.bits);
    }
    return fits;
  }
}

/// Gives `visit` each tag of `values`, which are whole numbers, and where its payload starts.
/// Stops with false at a value of another `kind`, or at a wide int.
template <class Visit>
bool for_each_number(std::string_view values, Kind kind, Visit visit) {
  for (const char* at = values.data(); at != values.data() + values.size();) {
    const unsigned tag = static_cast<std::uint8_t>(*at++);
    if (wire::kinds[tag] != kind || tag == wire::WideInt) return false;
    visit(tag, at);
    if (tag >= wire::Number) at += wire::size_of(tag - wire::Number);
  }
  return true;
}

inline Integer tagged_integer(unsigned tag, const char* payload) {
  return tag < wire::Number ? Integer::of(tag) : unpack_integer(payload, tag - wire::Number);
}

/// The type that packs `values`, which were written one by one, or else `NumberTypeCount`.
inline unsigned common_type(std::string_view values) {
  IntegerRangeOf range;
  const auto add = [&](unsigned tag, const char* at) { range.add(tagged_integer(tag, at)); };
  if (for_each_number(values, Kind::Int, add)) {
    return range.has_type() ? range.type() : unsigned{wire::NumberTypeCount};
  }
  unsigned type = wire::F32;
  const auto widest = [&](unsigned tag, const char* /*at*/) { type |= tag - wire::Number; };
  return for_each_number(values, Kind::Float, widest) ? type : unsigned{wire::NumberTypeCount};
}

/// Writes such `values` as their common `type`, and may scribble on the 8 bytes after them.
inline void pack_tagged(char* to, std::string_view values, unsigned type) {
  const Kind kind = type < wire::F32 ? Kind::Int : Kind::Float;
  for_each_number(values, kind, [&](unsigned tag, const char* at) {
    if (kind == Kind::Int) {
      store_raw(to, tagged_integer(tag, at).bits);
    } else if (type == wire::F64) {
      store_raw(to, unpack_real(at, tag - wire::Number));
    } else {
      std::memcpy(to, at, sizeof(float));
    }
    to += wire::size_of(type);
  });
}

}  // namespace statekit::detail
