// rows.ipp: the compiled part of rows.hpp.
#pragma once

#include "statekit/binary/wire/rows.hpp"
#include "statekit/core/base/budget.hpp"
#include "statekit/core/base/varint.hpp"

namespace statekit::detail {

[[gnu::noinline]] STATEKIT_FUNC void lay_out(std::span<RowPart> parts) {
  for (std::size_t at = parts.size(); at-- != 0;) {
    RowPart& part = parts[at];
    part.span = 1;
    if (part.is_record()) {
      part.size = 0;
      part.spelled_size =
          1 + (part.symbol < wire::short_symbol_limit ? 0 : varint_size(part.symbol));
      for (std::size_t field = 0; field < part.count; ++field) {
        const RowPart& child = parts[at + part.span];
        part.span += child.span;
        part.size = saturating_add(part.size, child.size);
        part.spelled_size = saturating_add(part.spelled_size, child.spelled_size);
      }
    } else if (part.is_array()) {
      const RowPart& child = parts[at + 1];
      part.span += child.span;
      part.size = saturating_multiply(part.count, child.size);
      part.spelled_size = saturating_add(
          2, child.is_number() ? part.size : saturating_multiply(part.count, child.spelled_size));
    } else {
      part.size = part.is_number() ? wire::size_of(part.type()) : 1;
      part.spelled_size = part.is_number() ? 1 + part.size : 1;
    }
  }
}

[[gnu::noinline]] STATEKIT_FUNC bool has_watched_bit(const RowPart& part, const char* first,
                                                     std::size_t row_size, std::size_t rows) {
  bool found = false;
  part.for_each_child([&](const RowPart& child, std::size_t offset) {
    if (child.count != 0 || child.watched != 0)
      found |= has_watched_bit(child, first + offset, row_size, rows);
  });
  if (part.watched == 0) return found;
  const char* const column = first + part.size - 1;
  const auto at = [&](std::size_t row) {
    return static_cast<std::uint8_t>(column[row * row_size]);
  };
  unsigned bits = 0;
  for (; rows >= 4; rows -= 4) bits |= at(rows - 1) | at(rows - 2) | at(rows - 3) | at(rows - 4);
  while (rows != 0) bits |= at(--rows);
  return (bits & part.watched) != 0;
}

}  // namespace statekit::detail
