// rows.hpp: the layout of packed rows, which are a list of records of numbers stored as one table.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <utility>

#include "statekit/binary/wire/constants.hpp"
#include "statekit/binary/wire/packing.hpp"
#include "statekit/reflect/types/fast_path.hpp"

namespace statekit::detail {

/// A layout is an array of these, in which each is followed by those inside it. All the elements
/// of a list or a tuple have one.
struct RowPart {
  /// `wire::Record`, `List` or `Tuple`, `False` for a bool, or the tag of a number.
  std::uint8_t tag = 0;
  std::size_t count = 0;  ///< Of its fields or its elements.
  std::size_t symbol = 0;
  /// The bits that `has_watched_bit` looks for in the last byte of a number or a bool.
  std::uint8_t watched = 0;

  // What a writer has seen of the numbers.
  bool needs_float64 = false;
  IntegerRangeOf range{};

  // What `lay_out` finds.
  std::size_t span = 1;          ///< How far away the next part is that is not inside it.
  std::size_t size = 0;          ///< In a row.
  std::size_t spelled_size = 0;  ///< As a value with tags, whose numbers keep their types.

  [[nodiscard]] bool is_record() const { return tag == wire::Record; }
  [[nodiscard]] bool is_array() const { return tag == wire::List || tag == wire::Tuple; }
  [[nodiscard]] bool is_number() const { return tag >= wire::Number; }
  /// Not below `wire::NumberTypeCount` unless it is a number.
  [[nodiscard]] unsigned type() const { return unsigned{tag} - wire::Number; }

  /// Calls `visit` with each field or element, and with where that starts in this part.
  template <class Visit>
  void for_each_child(Visit visit) const {
    const RowPart* child = this + 1;
    for (std::size_t index = 0, offset = 0; index < count; ++index) {
      visit(*child, offset);
      offset += child->size;
      if (is_record()) child += child->span;
    }
  }
};

/// Sizes that would overflow are the greatest number.
void lay_out(std::span<RowPart> parts);

/// Looks at the `part` that starts at `first`, and at the same one in the rows that follow.
bool has_watched_bit(const RowPart& part, const char* first, std::size_t row_size,
                     std::size_t rows);

/// So many bytes stay in the first cache from one pass over them to the next.
inline constexpr std::size_t cached_size = 16384;

constexpr std::size_t cached_count(std::size_t size) {
  return size < cached_size ? cached_size / size : 1;
}

/// A mere copy does better with blocks that fit the second cache.
constexpr std::size_t copied_count(std::size_t size) { return 4 * cached_count(size); }

template <class T>
std::uintptr_t place_of(const T& value) {
  return reinterpret_cast<std::uintptr_t>(std::addressof(value));
}

/// Whether `value` is only numbers and bools, all of which `accepts` in the order of its fields.
template <class T, class Accepts>
bool all_scalars([[maybe_unused]] const T& value, [[maybe_unused]] const Accepts& accepts) {
  if constexpr (In<T, Category::Record>) {
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      return (detail::all_scalars(Field<T, Index>::get(value), accepts) && ...);
    }(FieldIndices<T>());
  } else if constexpr (is_fixed_array<T>) {
    bool is_accepted = true;
    for (const auto& element : value) is_accepted &= detail::all_scalars(element, accepts);
    return is_accepted;
  } else if constexpr (std::is_scalar_v<T>) {
    return accepts(value);
  } else {
    return false;
  }
}

/// Whether the memory of a `T` is a row, provided that no number is stored in another width.
template <class T>
bool is_laid_out_as_row([[maybe_unused]] const T& record) {
  if constexpr (std::is_trivially_copyable_v<T>) {
    std::uintptr_t next = detail::place_of(record);
    const auto is_next = [&](const auto& scalar) {
      return std::exchange(next, next + sizeof scalar) == detail::place_of(scalar);
    };
    return detail::all_scalars(record, is_next) && next == detail::place_of(record) + sizeof(T);
  } else {
    return false;
  }
}

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/wire/rows.ipp"
#endif
