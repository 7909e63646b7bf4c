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
#include "statekit/binary/wire/long_arrays.hpp"
#include "statekit/core/base/crc32c.hpp"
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

  /// Adds all the numbers of the type `Bare` that `bits` was gathered from.
  template <class Bare>
  void add(const IntegerBits& bits) {
    using Unsigned = std::make_unsigned_t<Bare>;
    Unsigned any = 0;
    Unsigned changes = 0;
    for (unsigned shift = 0; shift < 64; shift += 8 * sizeof(Bare)) {
      any |= static_cast<Unsigned>(bits.any >> shift);
      changes |= static_cast<Unsigned>(bits.changes >> shift);
    }
    const bool negative = Integer::of(static_cast<Bare>(any)).negative;
    magnitudes_ |= negative ? std::uint64_t{changes} >> 1U : std::uint64_t{any};
    negative_ |= negative;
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
[[gnu::noinline]] unsigned packed_type_of_many(std::span<const Number> values) {
  IntegerRangeOf range;
  range.add<integer_t<Number>>(scan_integers(values.data(), values.size_bytes()));
  return range.type();
}

/// Here and below, `AreFew` keeps to the plain loops, which serve any count.
template <bool AreFew = false, class Number>
STATEKIT_INLINE unsigned packed_type(std::span<const Number> values) {
  if constexpr (std::is_same_v<Number, float>) {
    return wire::F32;
  } else if constexpr (std::is_same_v<Number, double>) {
    if (!AreFew && is_long_array(values.size()))
      return are_exact_floats(values) ? wire::F32 : wire::F64;
    for (const double value : values) {
      if (!is_exact_float(value)) return wire::F64;
    }
    return wire::F32;
  } else if constexpr (std::is_same_v<integer_t<Number>, std::uint8_t>) {
    return wire::U8;
  } else {
    if (!AreFew && is_long_array(values.size())) return packed_type_of_many(values);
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

template <class Number>
Resizing packing_of(char* to, std::span<const Number> values, unsigned type) {
  return {to, wire::size_of(type), reinterpret_cast<const char*>(values.data()), sizeof(Number),
          values.size()};
}

/// Writes `values` as `type` and returns their end. It may scribble on the 8 bytes after that.
template <bool AreFew = false, class Number>
STATEKIT_INLINE char* pack(char* to, std::span<const Number> values, unsigned type) {
  const std::size_t width = wire::size_of(type);
  if (width == sizeof(Number)) {
    std::memcpy(to, values.data(), values.size_bytes());
    return to + values.size_bytes();
  }
  char* const end = to + values.size() * width;
  if (!AreFew && is_long_array(values.size())) {
    if constexpr (std::is_same_v<Number, double>) {
      narrow_doubles(to, values);
      return end;
    } else if constexpr (!std::is_floating_point_v<Number>) {
      narrow_integers(packing_of(to, values, type), nullptr);
      return end;
    }
  }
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

/// `pack` for integers whose type is a guess, no wider than they are. In the same pass it continues
/// `crc` over what it writes, and adds them to `range`: the guess was right if that has its type.
template <class Number>
char* pack_guessed(char* to, std::span<const Number> values, unsigned type, IntegerRangeOf& range,
                   std::uint32_t& crc) {
  const std::string_view packed(to, values.size() * wire::size_of(type));
  if (is_long_array(values.size())) {
    range.add<integer_t<Number>>(narrow_integers(packing_of(to, values, type), &crc));
  } else if (!values.empty()) {
    for (const Number value : values) range.add(Integer::of(static_cast<integer_t<Number>>(value)));
    pack(to, values, type);
    crc = crc32c(bytes_of(packed), crc);
  }
  return to + packed.size();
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

/// For a long array, and a type that is no wider than `Number`.
template <class Number>
bool unpack_many_integers(Number* to, const char* from, std::size_t count, unsigned type,
                          std::uint32_t* crc) {
  const Resizing job{reinterpret_cast<char*>(to), sizeof(Number), from, wire::size_of(type), count};
  const bool is_signed = type >= wire::I8;
  if (!widen_integers(job, is_signed, crc)) return true;
  return std::is_signed_v<integer_t<Number>> ? is_signed || job.from_width < job.to_width
                                             : !is_signed;
}

/// Copies numbers that fit as they are. False leaves the rest to the rules for single numbers,
/// which also word the error.
template <bool AreFew = false, class Number>
STATEKIT_INLINE bool unpack(Number* to, const char* from, std::size_t count, unsigned type) {
  if (count == 0) return true;
  const std::size_t width = wire::size_of(type);
  if constexpr (std::is_floating_point_v<Number>) {
    if (type < wire::F32 || width > sizeof(Number)) return false;
    if (width == sizeof(Number)) {
      std::memcpy(to, from, count * width);
    } else {
      if constexpr (std::is_same_v<Number, double>) {
        if (!AreFew && is_long_array(count)) {
          widen_floats(to, from, count);
          return true;
        }
      }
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
    if (!AreFew && is_long_array(count) && width <= sizeof(Number)) {
      return unpack_many_integers(to, from, count, type, nullptr);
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

/// `unpack` that also continues `crc` over all the packed bytes, in the same pass where it can.
template <class Number>
bool unpack_checked(Number* to, const char* from, std::size_t count, unsigned type,
                    std::uint32_t& crc) {
  const std::span<const std::byte> packed = bytes_of({from, count * wire::size_of(type)});
  if constexpr (std::is_floating_point_v<Number>) {
    if (type >= wire::F32 && wire::size_of(type) == sizeof(Number)) {
      crc = crc32c_of_copy(packed, reinterpret_cast<std::byte*>(to), crc);
      return true;
    }
  } else if (type < wire::F32 && wire::size_of(type) <= sizeof(Number) && is_long_array(count)) {
    return unpack_many_integers(to, from, count, type, &crc);
  }
  crc = crc32c(packed, crc);
  return unpack(to, from, count, type);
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
