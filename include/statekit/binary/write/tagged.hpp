// tagged.hpp: the bytes of single values. Each function writes at `to`, which must have room, and
// returns the end of the value; it may scribble on the 8 bytes after that.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

#include "statekit/binary/wire/constants.hpp"
#include "statekit/binary/wire/packing.hpp"
#include "statekit/core/base/varint.hpp"

namespace statekit::detail {

/// The most that a number, a symbol or a tag with its count takes.
inline constexpr std::size_t max_tagged_size = 1 + max_varint_size;

STATEKIT_INLINE char* write_tag(char* to, std::size_t tag) {
  *to = static_cast<char>(tag);
  return to + 1;
}

STATEKIT_INLINE char* write_counted(char* to, std::size_t tag, std::size_t count) {
  return write_varint(write_tag(to, tag), count);
}

STATEKIT_INLINE char* write_bool(char* to, bool value) {
  return write_tag(to, std::size_t{wire::False} + (value ? 1 : 0));
}

template <class Number>
STATEKIT_INLINE char* write_number(char* to, unsigned type, Number value) {
  store_raw(write_tag(to, wire::Number + type), value);
  return to + 1 + wire::size_of(type);
}

/// The narrowest unsigned type that holds `bits`, which is also the logarithm of its size.
STATEKIT_INLINE unsigned unsigned_type(std::uint64_t bits) {
  return (bits > 0xFF ? 1U : 0U) + (bits > 0xFFFF ? 1U : 0U) + (bits > 0xFFFFFFFF ? 1U : 0U);
}

/// `value` is not wide.
STATEKIT_INLINE char* write_integer(char* to, const Integer& value) {
  if (value.bits < wire::small_limit) return write_tag(to, value.bits);
  const unsigned log_size = unsigned_type(value.negative ? ~value.bits << 1U : value.bits);
  store_raw(write_tag(to, wire::Number + (value.negative ? unsigned{wire::I8} : 0) + log_size),
            value.bits);
  return to + 1 + (std::size_t{1} << log_size);
}

inline char* write_real(char* to, double value) {
  return is_exact_float(value) ? write_number(to, wire::F32, narrow(value))
                               : write_number(to, wire::F64, value);
}

/// For content below `wire::small_limit` bytes. Clears `ascii` if it is not.
STATEKIT_INLINE char* write_short_text(char* to, std::string_view content, bool& ascii) {
  ascii = copy_short(write_tag(to, wire::ShortStr + content.size()), content);
  return to + 1 + content.size();
}

[[gnu::noinline]] inline char* write_sized(char* to, std::size_t tag, std::string_view content) {
  to = write_counted(to, tag, content.size());
  if (!content.empty()) std::memcpy(to, content.data(), content.size());
  return to + content.size();
}

[[gnu::noinline]] inline char* write_any_string(char* to, std::string_view content) {
  if (!is_utf8(content)) return write_sized(to, wire::Bytes, content);
  bool ascii = false;
  return content.size() < wire::small_limit ? write_short_text(to, content, ascii)
                                            : write_sized(to, wire::Str, content);
}

/// A `std::string`, which is bytes unless it is UTF-8.
STATEKIT_INLINE char* write_string(char* to, std::string_view content) {
  if (content.size() < wire::small_limit) [[likely]] {
    bool ascii = false;
    char* const end = write_short_text(to, content, ascii);
    if (ascii) [[likely]]
      return end;
  }
  return write_any_string(to, content);
}

/// `short_tag` is `wire::ShortRecord` or `wire::ShortMember`.
STATEKIT_INLINE char* write_symbol_number(char* to, wire::Tag short_tag, std::size_t id) {
  if (id < wire::short_symbol_limit) [[likely]]
    return write_tag(to, short_tag + id);
  return write_counted(to, short_tag == wire::ShortRecord ? wire::Record : wire::Member, id);
}

/// As three whole words, which the checksum can then load without waiting for the stores.
STATEKIT_INLINE void write_header(char* to, std::uint64_t version, std::uint64_t features,
                                  std::uint64_t total, std::uint64_t structure,
                                  std::uint64_t tables_offset) {
  store_raw(to, load_raw<std::uint32_t>(wire::magic.data()) | version << 32U | features << 40U |
                    total << 48U);
  store_raw(to + 8, total >> 16U | structure << 32U);
  store_raw(to + 16, structure >> 32U | tables_offset << 16U);
}

/// An entry of the symbol table.
STATEKIT_INLINE char* write_symbol_bytes(char* to, std::string_view symbol) {
  if (symbol.size() < wire::small_limit) [[likely]] {
    to = write_tag(to, symbol.size());
    copy_short(to, symbol);
  } else {
    to = write_varint(to, symbol.size());
    std::memcpy(to, symbol.data(), symbol.size());
  }
  return to + symbol.size();
}

/// A list or a tuple of any numbers.
template <bool AreFew, class Number>
[[gnu::noinline]] char* write_any_numbers(char* to, Kind kind, std::span<const Number> values) {
  if (values.empty()) return write_counted(to, wire::container_tag(kind), 0);
  const unsigned type = packed_type<AreFew>(values);
  return pack<AreFew>(write_counted(to, wire::packed_tag(kind, type), values.size()), values, type);
}

/// For integers that are all at the rising indices `at`, which may repeat. So it has no loop, whose
/// end would be mispredicted where lengths vary.
template <bool AreFew, class Number, class... Index>
STATEKIT_INLINE char* write_few_integers(char* to, Kind kind, std::span<const Number> values,
                                         Index... at) {
  using Bare = integer_t<Number>;
  const std::array numbers{static_cast<Bare>(values[at])...};
  const Integer all = Integer::of(static_cast<Bare>((static_cast<Bare>(values[at]) | ...)));
  if (all.negative) [[unlikely]]
    return write_any_numbers<AreFew>(to, kind, values);
  const unsigned type = unsigned_type(all.bits);
  to = write_tag(write_tag(to, wire::packed_tag(kind, type)), values.size());
  // The next number overwrites the excess.
  const Bare* number = numbers.data();
  (store_raw(to + (at << type), *number++), ...);
  return to + (values.size() << type);
}

/// `to` has room for the numbers in their own width.
template <bool AreFew, class Number>
STATEKIT_INLINE char* write_numbers(char* to, Kind kind, std::span<const Number> values) {
  if constexpr (!std::is_floating_point_v<Number>) {
    const std::size_t size = values.size();
    if (size - 1 < 4) [[likely]]
      return write_few_integers<AreFew>(to, kind, values, 0U, (size - 1) / 2, size / 2, size - 1);
    if (size - 1 < 8)
      return write_few_integers<AreFew>(to, kind, values, 0U, 1U, 2U, 3U, size - 4, size - 3,
                                        size - 2, size - 1);
  }
  return write_any_numbers<AreFew>(to, kind, values);
}

}  // namespace statekit::detail
