// rows.hpp: reads packed rows straight into records, or spells them out for every other reader.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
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
    return is_as_declared_ && detail::is_laid_out_as_row(record);
  }

  /// Reads into default records, and gives the number of the leading ones that fit.
  std::size_t read(const char* rows, std::size_t row_size, T* __restrict out,
                   std::size_t count) const {
    const auto cells = cells_;
    std::size_t done = 0;
    while (done != count && get(rows + done * row_size, out[done], cells.data())) ++done;
    return done;
  }

 private:
  /// Where a part of `T` is stored in the one around it.
  struct Cell {
    std::size_t offset = nowhere;
    unsigned type = 0;
    std::size_t count = 0;
    std::size_t size = 0;
  };

  /// A record has `repeats` values of this part.
  template <class Part>
  bool bind(RowPart& part, std::size_t offset, Cell* cell, [[maybe_unused]] std::size_t repeats) {
    using enum Category;
    *cell = {offset, part.type(), part.count, part.size};
    if constexpr (In<Part, Bool>) {
      return part.tag == wire::False;
    } else if constexpr (In<Part, Integer>) {
      is_as_declared_ &= part.size == sizeof(Part);
      part.watched = (part.type() >= wire::I8) != std::is_signed_v<integer_t<Part>> ? 0x80 : 0;
      return part.type() < wire::F32;
    } else if constexpr (In<Part, Float>) {
      is_as_declared_ &= part.size == sizeof(Part);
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
    is_as_declared_ &= part.count == sizeof...(Index);
    RowPart* child = &part + 1;
    for (std::size_t stored = 0, offset = 0; stored != part.count; ++stored) {
      const std::size_t field = plan != nullptr ? plan->targets[stored] : stored;
      is_as_declared_ &= field == stored;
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

  template <class Part>
  STATEKIT_INLINE static bool get(const char* from, Part& out, [[maybe_unused]] const Cell* cell) {
    using enum Category;
    if constexpr (In<Part, Bool>) {
      out = *from != 0;
    } else if constexpr (In<Part, Integer>) {
      const auto number = unpack_integer(from, cell->type);
      out = static_cast<Part>(number.bits);
      return number.template fits<integer_t<Part>>();
    } else if constexpr (std::is_same_v<Part, float>) {
      std::memcpy(&out, from, sizeof out);
    } else if constexpr (In<Part, Float>) {
      out = unpack_real(from, cell->type);
    } else if constexpr (In<Part, Optional>) {
      return get(from, detail::content_to_fill(out), cell);
    } else if constexpr (In<Part, Record>) {
      return get_fields(from, out, cell + 1, FieldIndices<Part>());
    } else {
      if constexpr (!is_fixed_array<Part>) {
        if (!FastNumbers<Part>) out.clear();
        detail::resize_to_fill(out, cell->count);
      }
      if constexpr (FastNumbers<Part>) {
        return unpack(std::data(out), from, std::size(out) % wire::short_count_limit, cell[1].type);
      } else {
        for (auto& element : out) {
          if (!get(std::exchange(from, from + cell[1].size), element, cell + 1)) return false;
        }
      }
    }
    return true;
  }

  template <class Part, std::size_t... Index>
  STATEKIT_INLINE static bool get_fields(const char* from, Part& out, const Cell* cells,
                                         std::index_sequence<Index...> /*unused*/) {
    return (get_if_stored(from, Field<Part, Index>::get(out), cells + parts_before<Part, Index>) &&
            ...);
  }

  template <class Part>
  STATEKIT_INLINE static bool get_if_stored(const char* from, Part& out, const Cell* cell) {
    if (cell->offset == nowhere) [[unlikely]]
      return true;
    return get(from + cell->offset, out, cell);
  }

  StoredSymbols& symbols_;
  std::array<Cell, fast_path_of<T>.parts> cells_{};
  std::size_t cost_ = 0;
  bool is_as_declared_ = true;
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/read/rows.ipp"
#endif
