// rows.hpp: reads packed rows straight into records, or spells them out for every other reader.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <utility>
#include <vector>

#include "statekit/binary/read/symbols.hpp"
#include "statekit/binary/wire/rows.hpp"
#include "statekit/reflect/walk/fit_container.hpp"
#include "statekit/reflect/walk/fit_pointer.hpp"

namespace statekit::detail {

/// A table whose layout, bounds and bools have been checked.
struct StoredRows {
  std::vector<RowPart> parts;
  const char* first = nullptr;
  std::size_t count = 0;
  std::size_t done = 0;  ///< The rows that have been read.
  /// Where all the rows are spelled out, each just before it is read. Null until the first is.
  char* spelled = nullptr;
  std::size_t spelled_until = 0;

  [[nodiscard]] const char* row(std::size_t index) const { return first + index * parts[0].size; }
};

/// The packed rows that have been spelled out, by their place in the message.
struct SpelledRows {
  IdentityMap<std::size_t> tables;
  std::vector<Bytes> buffers;
};

/// Writes a `part` of so many rows as ordinary values. `row` is the whole of one.
void spell_out(const RowPart& part, const char* from, char* to, const RowPart& row,
               std::size_t rows);

/// A shortcut with no rules of its own, as `FastReader` is. Fields are matched by the plans that
/// the general walk has made for an earlier row.
template <class T>
class RowReader {
 public:
  explicit RowReader(StoredSymbols& symbols) : symbols_(symbols) {}

  /// Whether it can read rows of this layout.
  bool accepts(RowPart& row) { return bind<T>(row, 0, cells_.data(), 1); }

  /// What the containers in one record are charged.
  [[nodiscard]] std::size_t cost() const { return cost_; }

  /// Whether a row is a record's memory, unless it has a watched bit.
  [[nodiscard]] bool may_copy_to(const T& record) const {
    return is_in_order_ && has_own_widths_ && detail::is_laid_out_as_row(record);
  }

  /// Whether a row has all the fields, in their order, and no others.
  [[nodiscard]] bool is_in_order() const { return is_in_order_; }

  /// Reads into default records, and gives the number of the leading ones that fit.
  std::size_t read(const char* rows, T* out, std::size_t count) const {
    return is_in_order_ ? read_all<true>(rows, out, count, cells_.data())
                        : read_all<false>(rows, out, count, cells_.data());
  }

 private:
  /// Where a part of `T` is stored in the one around it.
  struct Cell {
    std::size_t offset = nowhere;
    std::size_t count = 0;
    std::size_t size = 0;
    // For an integer, which is loaded as the top of 8 bytes.
    unsigned unused_bits = 0;
    std::uint64_t mask = 0;
    std::uint64_t least = 0;  ///< It fits if it is at most `spread` above this.
    std::uint64_t spread = 0;
  };

  /// A record has `repeats` values of this part.
  template <class Part>
  bool bind(RowPart& part, std::size_t offset, Cell* cell, [[maybe_unused]] std::size_t repeats) {
    using enum Category;
    *cell = {offset, part.count, part.size};
    if constexpr (In<Part, Bool>) {
      return part.tag == wire::False;
    } else if constexpr (In<Part, Integer>) {
      has_own_widths_ &= part.size == sizeof(Part);
      if (part.type() >= wire::F32) return false;
      using Range = std::numeric_limits<integer_t<Part>>;
      const bool is_signed = part.type() >= wire::I8;
      cell->unused_bits = static_cast<unsigned>(64 - 8 * part.size);
      cell->mask = is_signed ? max_uint64 : max_uint64 >> cell->unused_bits;
      cell->least = is_signed ? Integer::of(Range::min()).bits : 0;
      cell->spread = (Integer::of(Range::max()).bits & (is_signed ? max_uint64 / 2 : max_uint64)) -
                     cell->least;
      part.watched = is_signed != std::is_signed_v<integer_t<Part>> ? 0x80 : 0;
      return true;
    } else if constexpr (In<Part, Float>) {
      has_own_widths_ &= part.size == sizeof(Part);
      return part.is_number() && part.type() >= wire::F32 && part.size <= sizeof(Part);
    } else if constexpr (In<Part, Optional>) {
      return bind<element_t<Part>>(part, offset, cell, repeats);
    } else if constexpr (In<Part, Record>) {
      return part.is_record() && bind_fields<Part>(part, cell + 1, repeats, FieldIndices<Part>());
    } else {
      if constexpr (std::is_array_v<Part>) {
        if (part.count != std::extent_v<Part>) return false;
      } else if constexpr (is_fixed_array<Part>) {
        if (part.count != std::tuple_size_v<Part>) return false;
      } else {
        if constexpr (ContainerShaped<Part>) {
          if (!detail::can_hold(Part(), part.count)) return false;
        }
        cost_ += repeats * part.count * element_cost<Part>;
      }
      return part.is_array() &&
             bind<element_t<Part>>((&part)[1], 0, cell + 1, repeats * part.count);
    }
  }

  template <class Part, std::size_t... Index>
  bool bind_fields(RowPart& part, Cell* cells, std::size_t repeats,
                   std::index_sequence<Index...> /*unused*/) {
    StoredSymbol& symbol = symbols_[part.symbol];
    if (!symbol.is_layout_of(record_info<Part>)) return false;
    const Plan* const plan = symbol.plan;
    if (plan != nullptr && !plan->is_silent) return false;
    is_in_order_ &= part.count == sizeof...(Index);
    RowPart* child = &part + 1;
    for (std::size_t stored = 0, offset = 0; stored != part.count; ++stored) {
      const std::size_t field = plan != nullptr ? plan->targets[stored] : stored;
      is_in_order_ &= field == stored;
      if (((field == Index && !bind<field_t<Part, Index>>(
                                  *child, offset, cells + parts_before<Part, Index>, repeats)) ||
           ...)) {
        return false;
      }
      offset += child->size;
      child += child->span;
    }
    return true;
  }

  /// `InOrder`, each field follows the one before, so that runs of floats are copied as one.
  template <bool InOrder>
  [[gnu::noinline]] static std::size_t read_all(const char* __restrict rows, T* __restrict out,
                                                std::size_t count, const Cell* __restrict cells) {
    const char* from = rows;
    std::size_t done = 0;
    while (done != count && get<InOrder>(from, out[done], cells)) ++done;
    return done;
  }

  /// Goes past the part.
  template <bool InOrder, class Part>
  STATEKIT_INLINE static bool get(const char*& from, Part& out, [[maybe_unused]] const Cell* cell) {
    using enum Category;
    if constexpr (In<Part, Bool>) {
      out = *from++ != 0;
    } else if constexpr (In<Part, Integer>) {
      from += cell->size;
      const auto bits =
          static_cast<std::uint64_t>(load_raw<std::int64_t>(from - 8) >> cell->unused_bits) &
          cell->mask;
      out = static_cast<Part>(bits);
      return bits - cell->least <= cell->spread;
    } else if constexpr (In<Part, Float>) {
      const bool is_widened = sizeof out > sizeof(float) && cell->size == sizeof(float);
      out = is_widened ? static_cast<Part>(unpack_real(from, wire::F32)) : load_raw<Part>(from);
      from += is_widened ? sizeof(float) : sizeof out;
    } else if constexpr (In<Part, Optional>) {
      return get<InOrder>(from, detail::content_to_fill(out), cell);
    } else if constexpr (In<Part, Record>) {
      const char* const start = from;
      const bool fits = get_fields<InOrder>(from, out, cell + 1, FieldIndices<Part>());
      if (!InOrder) from = start + cell->size;
      return fits;
    } else {
      if constexpr (!is_fixed_array<Part>) {
        if (!FastNumbers<Part>) out.clear();
        detail::resize_to_fill(out, cell->count);
      }
      if constexpr (In<element_t<Part>, Float>) {
        if (std::is_same_v<element_t<Part>, float> || cell[1].size == sizeof(double)) {
          const std::size_t size = std::size(out) * sizeof(element_t<Part>);
          return std::memcpy(std::data(out), std::exchange(from, from + size), size), true;
        }
      }
      for (auto& element : out) {
        if (!get<InOrder>(from, element, cell + 1)) return false;
      }
    }
    return true;
  }

  template <bool InOrder, class Part, std::size_t... Index>
  STATEKIT_INLINE static bool get_fields(const char*& from, Part& out, const Cell* cells,
                                         std::index_sequence<Index...> /*unused*/) {
    const char* const start = from;
    return ((!find<InOrder>(from, start, cells[parts_before<Part, Index>]) ||
             get<InOrder>(from, Field<Part, Index>::get(out), cells + parts_before<Part, Index>)) &&
            ...);
  }

  /// Goes to a field of the record at `start`, if that is stored.
  template <bool InOrder>
  STATEKIT_INLINE static bool find(const char*& from, const char* start, const Cell& cell) {
    if (InOrder) return true;
    if (cell.offset == nowhere) return false;
    from = start + cell.offset;
    return true;
  }

  StoredSymbols& symbols_;
  std::array<Cell, fast_path_of<T>.parts> cells_{};
  std::size_t cost_ = 0;
  bool is_in_order_ = true;
  bool has_own_widths_ = true;
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/read/rows.ipp"
#endif
