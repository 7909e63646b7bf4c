// constants.hpp: the constants of the byte format, which docs/format.md specifies.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "statekit/reflect/kind.hpp"

namespace statekit::detail::wire {

inline constexpr std::string_view magic = "\x89SK\n";
/// A message has the lowest version that can hold its content.
inline constexpr std::uint8_t first_version = 1;
inline constexpr std::uint8_t newest_version = 2;

constexpr bool is_known_version(std::byte version) {
  return version >= std::byte{first_version} && version <= std::byte{newest_version};
}

/// The feature of a message whose storages and attached objects travel beside it, as in a pickle.
inline constexpr std::uint8_t detached_feature = 1;

// The header's fields, by offset. The three lengths have 48 bits.
inline constexpr std::size_t version_at = 4;
inline constexpr std::size_t features_at = 5;
inline constexpr std::size_t total_length_at = 6;
inline constexpr std::size_t structure_length_at = 12;
inline constexpr std::size_t tables_offset_at = 18;
inline constexpr std::size_t header_size = 24;
inline constexpr std::uint64_t max_length = (std::uint64_t{1} << 48U) - 1;
inline constexpr std::size_t checksum_size = 4;

/// A value's first byte. The first four are ranges, which carry a small number.
enum Tag : std::uint8_t {
  SmallInt = 0x00,
  ShortStr = 0x40,
  ShortRecord = 0x80,
  ShortMember = 0xA0,
  None = 0xC0,
  False,
  True,
  Ellipsis,
  WideInt,
  Complex,
  Str,
  Bytes,
  List,
  Tuple,
  Set,
  Dict,
  Slice,
  Record,
  Member,
  Tensor,
  Number = 0xD0,  ///< Plus a `NumberType`, as are the two packed tags.
  UndefinedTensor = 0xDA,
  Attached,
  Shared,
  Again,
  Noted,  ///< From version 2, as is the next.
  Rows,
  PackedList = 0xE0,
  PackedTuple = 0xF0,
  End = 0xFF,
};

inline constexpr std::size_t small_limit = 64;         ///< Of small ints and of short strs' sizes.
inline constexpr std::size_t short_symbol_limit = 32;  ///< Of the symbols that fit in a tag.
/// A list of so many records may be packed rows, and an array in a row has fewer elements.
inline constexpr std::size_t short_count_limit = 128;

enum NumberType : std::uint8_t { U8, U16, U32, U64, I8, I16, I32, I64, F32, F64, NumberTypeCount };

inline constexpr std::array<std::uint8_t, NumberTypeCount> number_sizes{1, 2, 4, 8, 1,
                                                                        2, 4, 8, 4, 8};

constexpr std::size_t size_of(unsigned type) { return number_sizes[type]; }

constexpr Tag container_tag(Kind kind) {
  return static_cast<Tag>(List + (static_cast<int>(kind) - static_cast<int>(Kind::List)));
}
static_assert(container_tag(Kind::Slice) == Slice && container_tag(Kind::Dict) == Dict);

/// For a list or a tuple of numbers of that type.
constexpr unsigned packed_tag(Kind kind, unsigned type) {
  return unsigned{kind == Kind::List ? PackedList : PackedTuple} + type;
}

/// Stands in `kinds` for the three markers and for the bytes that start no value.
inline constexpr auto no_kind = static_cast<Kind>(0xFF);

inline constexpr std::array<Kind, 256> kinds = [] {
  std::array<Kind, 256> table{};
  const auto fill = [&](std::size_t first, std::size_t count, Kind kind) {
    for (std::size_t tag = first; tag < first + count; ++tag) table[tag] = kind;
  };
  fill(0, table.size(), no_kind);
  fill(SmallInt, small_limit, Kind::Int);
  fill(ShortStr, small_limit, Kind::Str);
  fill(ShortRecord, short_symbol_limit, Kind::Record);
  fill(ShortMember, short_symbol_limit, Kind::Enum);
  std::size_t tag = None;
  for (const Kind kind : {Kind::None, Kind::Bool, Kind::Bool, Kind::Ellipsis, Kind::Int,
                          Kind::Complex, Kind::Str, Kind::Bytes, Kind::List, Kind::Tuple, Kind::Set,
                          Kind::Dict, Kind::Slice, Kind::Record, Kind::Enum, Kind::Tensor}) {
    table[tag++] = kind;
  }
  fill(Number, F32, Kind::Int);
  fill(std::size_t{Number} + F32, 2, Kind::Float);
  table[UndefinedTensor] = Kind::Tensor;
  table[Attached] = Kind::Opaque;
  table[Rows] = Kind::List;
  fill(PackedList, NumberTypeCount, Kind::List);
  fill(PackedTuple, NumberTypeCount, Kind::Tuple);
  return table;
}();

/// In a tensor's rank byte: strides follow the dimensions.
inline constexpr unsigned has_strides = 0x80;
/// In a tensor's dtype byte, from version 2: its torch strides follow the offset.
inline constexpr unsigned has_torch_strides = 0x80;

/// Where a storage of `size` bytes starts, if what precedes it ends at `offset`.
constexpr std::uint64_t storage_start(std::uint64_t offset, std::uint64_t size) {
  const std::uint64_t alignment = size >= 256 ? 64 : 16;
  return (offset + alignment - 1) & ~(alignment - 1);
}

}  // namespace statekit::detail::wire
