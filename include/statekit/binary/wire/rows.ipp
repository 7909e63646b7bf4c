// rows.ipp: the compiled part of rows.hpp.
#pragma once

#include <array>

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
  const auto* column = reinterpret_cast<const std::uint8_t*>(first + part.size - 1);
  constexpr std::size_t lanes = 4;
  std::array<std::uint8_t, lanes> bits{};
  STATEKIT_UNROLL(2)
  for (; rows > lanes; rows -= lanes, column += lanes * row_size) {
    STATEKIT_UNROLL(4)
    for (std::size_t row = 0; row != lanes; ++row) bits[row] |= column[row * row_size];
  }
  while (rows-- != 0) bits[0] |= column[rows * row_size];
  return ((bits[0] | bits[1] | bits[2] | bits[3]) & part.watched) != 0;
}

}  // namespace statekit::detail
