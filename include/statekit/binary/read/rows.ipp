// rows.ipp: the compiled part of rows.hpp.
#pragma once

#include "statekit/binary/read/rows.hpp"
#include "statekit/core/base/varint.hpp"

namespace statekit::detail {

/// It goes down one column after another, so that the layout is walked once for all the rows.
[[gnu::noinline]] STATEKIT_FUNC void spell_out(const RowPart& part, const char* from, char* to,
                                               const RowPart& row, std::size_t rows) {
  const std::size_t from_step = row.size;
  const std::size_t to_step = row.spelled_size;
  const auto put_byte = [&](std::size_t byte) {
    for (std::size_t at = 0; at != rows; ++at) to[at * to_step] = static_cast<char>(byte);
    ++to;
  };
  const auto copy = [&](std::size_t size) {
    for (std::size_t at = 0; at != rows; ++at)
      std::memcpy(to + at * to_step, from + at * from_step, size);
  };
  if (part.tag == wire::False) {
    for (std::size_t at = 0; at != rows; ++at)
      to[at * to_step] = static_cast<char>(from[at * from_step] != 0 ? wire::True : wire::False);
    return;
  }
  std::array<char, 1 + max_varint_size> start{static_cast<char>(part.tag)};
  char* end = start.data() + 1;
  const bool is_packed = part.is_array() && (&part)[1].is_number();
  if (part.is_record() && part.symbol < wire::short_symbol_limit) {
    start[0] = static_cast<char>(wire::ShortRecord + part.symbol);
  } else if (!part.is_number()) {
    end = write_varint(end, part.is_record() ? part.symbol : part.count);
    if (is_packed)
      start[0] = static_cast<char>(wire::packed_tag(wire::kinds[part.tag], (&part)[1].type()));
  }
  for (const char* byte = start.data(); byte != end; ++byte)
    put_byte(static_cast<std::uint8_t>(*byte));
  if (part.is_number() || is_packed) return part.size == 4 ? copy(4) : copy(part.size);
  part.for_each_child([&](const RowPart& child, std::size_t offset) {
    spell_out(child, from + offset, std::exchange(to, to + child.spelled_size), row, rows);
  });
}

}  // namespace statekit::detail
