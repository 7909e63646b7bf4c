// rows.hpp: writes an array of records as packed rows, straight from their members.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <utility>

#include "statekit/binary/wire/row_shuffle.hpp"
#include "statekit/binary/wire/rows.hpp"
#include "statekit/binary/write/draft.hpp"

namespace statekit::detail {

/// Gives each number the type that holds what has been seen of it, and lays the parts out. Returns
/// whether a type has changed.
bool settle_types(std::span<RowPart> parts);

/// It takes at most `max_tagged_size` bytes for each part.
char* write_layout(char* to, std::span<const RowPart> parts);

/// Tells the draft what it takes to load these rows.
void declare_rows(Draft& draft, const RowPart& row, std::size_t count);

/// An array of records, with its type erased.
struct RowSource {
  const char* records;
  std::size_t record_size;
  std::size_t count;
  bool is_laid_out_as_rows;
  RecordMap map;
  /// Adds records to what the parts have seen, and gives null if one has other parts. `put` also
  /// writes them at `to` with the types that the parts have, and gives their end.
  using Pass = char* (*)(char* to, const void* records, std::size_t count, RowPart* parts);
  Pass measure;
  Pass put;
};

/// Writes nothing, and gives false, if the records are not all of one layout.
bool put_rows(Draft& draft, const RowSource& source, std::span<RowPart> parts);

/// Makes the bytes that a list of the records would be packed to, had they been written one by one.
class RowWriter {
 public:
  /// False leaves the records to the general walk.
  template <TabularRecord T>
  [[gnu::noinline]] static bool write(Draft& draft, std::span<const T> records) {
    std::array<RowPart, fast_path_of<T>.parts> parts{};
    RowWriter writer(draft);
    if (!writer.outline(records[0], parts.data(), 1, 1)) return false;
    const RowSource source{reinterpret_cast<const char*>(records.data()),
                           sizeof(T),
                           records.size(),
                           detail::is_laid_out_as_row(records[0]),
                           detail::map_of(records[0]),
                           &pass_all<false, T>,
                           &pass_all<true, T>};
    if (!put_rows(draft, source, parts)) return false;
    draft.will_load_into(records.size() * (sizeof(T) + writer.loaded_size_));
    return true;
  }

 private:
  explicit RowWriter(Draft& draft) : draft_(draft) {}

  /// Takes the parts from the first record. It has `repeats` values like this one.
  template <class T>
  bool outline(const T& value, RowPart* part, [[maybe_unused]] std::size_t level,
               [[maybe_unused]] std::size_t repeats) {
    using enum Category;
    if constexpr (In<T, Bool>) {
      part->tag = wire::False;
    } else if constexpr (In<T, Integer>) {
      part->tag = std::uint8_t{wire::Number} + wire::U8;
      part->watched = std::is_signed_v<integer_t<T>> != (sizeof(T) >= 4) ? 0x80 : 0;
    } else if constexpr (In<T, Float>) {
      part->tag = std::uint8_t{wire::Number} + wire::F32;
    } else if constexpr (In<T, Optional>) {
      return value && outline(*value, part, level, repeats);
    } else if constexpr (In<T, Record>) {
      *part = {wire::Record, field_count<T>, draft_.symbols().intern(record_symbol<T>)};
      return draft_.has_room(level + 1) &&
             [&]<std::size_t... Index>(std::index_sequence<Index...>) {
               return (outline(Field<T, Index>::get(value), part + 1 + parts_before<T, Index>,
                               level + 1, repeats) &&
                       ...);
             }(FieldIndices<T>());
    } else {
      *part = {array_kind<T> == Kind::List ? wire::List : wire::Tuple, std::size(value)};
      if (!FastNumbers<T>) loaded_size_ += repeats * part->count * sizeof(element_t<T>);
      return part->count != 0 && part->count < wire::short_count_limit &&
             draft_.has_room(level + 1) &&
             outline(*std::data(value), part + 1, level + 1, repeats * part->count);
    }
    return true;
  }

  template <bool Writes, class T>
  static char* pass_all(char* __restrict start, const void* records, std::size_t count,
                        RowPart* __restrict parts) {
    char* to = start;
    for (const T& record : std::span(static_cast<const T*>(records), count)) {
      if (!pass<Writes>(to, record, parts)) return nullptr;
    }
    return to;
  }

  /// It may scribble on the 8 bytes after its end.
  template <bool Writes, class T>
  STATEKIT_INLINE static bool pass(char*& to, const T& value, [[maybe_unused]] RowPart* part) {
    using enum Category;
    if constexpr (In<T, Integer>) {
      part->range.add(Integer::of(static_cast<integer_t<T>>(value)));
      put<Writes>(to, value, sizeof value == 1 ? 1 : part->size);
    } else if constexpr (In<T, Float> && sizeof(T) == sizeof(double)) {
      if (part->size == sizeof(double)) return put<Writes>(to, value, sizeof value), true;
      if (!is_exact_float(value)) part->needs_float64 = true;
      put<Writes>(to, narrow(value), sizeof(float));
    } else if constexpr (In<T, Bool, Float>) {
      put<Writes>(to, value, sizeof value);
    } else if constexpr (In<T, Optional>) {
      return value && pass<Writes>(to, *value, part);
    } else if constexpr (In<T, Record>) {
      return pass_fields<Writes>(to, value, part + 1, FieldIndices<T>());
    } else {
      if (!is_fixed_array<T> && std::size(value) != part->count) return false;
      if constexpr (In<element_t<T>, Float>) {
        if (std::is_same_v<element_t<T>, float> || part[1].size == sizeof(double)) {
          const std::size_t size = std::size(value) * sizeof(element_t<T>);
          if (Writes) std::memcpy(std::exchange(to, to + size), std::data(value), size);
          return true;
        }
      }
      for (const auto& element : value) {
        if (!pass<Writes>(to, element, part + 1)) return false;
      }
    }
    return true;
  }

  template <bool Writes, class T, std::size_t... Index>
  STATEKIT_INLINE static bool pass_fields(char*& to, const T& record, RowPart* parts,
                                          std::index_sequence<Index...> /*unused*/) {
    return (pass<Writes>(to, Field<T, Index>::get(record), parts + parts_before<T, Index>) && ...);
  }

  template <bool Writes, class Number>
  STATEKIT_INLINE static void put(char*& to, Number number, std::size_t size) {
    if (Writes) store_raw(std::exchange(to, to + size), number);
  }

  Draft& draft_;
  std::size_t loaded_size_ = 0;  ///< Of the containers in one record.
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/write/rows.ipp"
#endif
