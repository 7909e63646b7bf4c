// rows.ipp: the compiled part of rows.hpp.
#pragma once

#include "statekit/binary/write/rows.hpp"

namespace statekit::detail {

/// A wide type is signed where it can be. Most wide members are, and are then copied unseen.
inline unsigned column_type(IntegerRangeOf range) {
  const unsigned type = range.type();
  range.add(Integer::of(-1));
  const bool may_be_signed = range.has_type() && range.type() == type + wire::I8;
  return type >= wire::U32 && may_be_signed ? range.type() : type;
}

[[gnu::noinline]] STATEKIT_FUNC bool settle_types(std::span<RowPart> parts) {
  bool has_changed = parts[0].size == 0;
  for (RowPart& part : parts) {
    if (!part.is_number()) continue;
    const unsigned real_type = part.needs_float64 ? wire::F64 : wire::F32;
    const unsigned type = part.type() < wire::F32 ? column_type(part.range) : real_type;
    has_changed |= type != part.type();
    part.tag = static_cast<std::uint8_t>(wire::Number + type);
    // At its full width a column can only turn from narrow unsigned to signed, or from wide signed
    // to unsigned. Its writer watches it if the member's own type is the other one.
    if ((type >= wire::I8) != (wire::size_of(type) >= 4)) part.watched = 0;
  }
  if (has_changed) lay_out(parts);
  return has_changed;
}

[[gnu::noinline]] STATEKIT_FUNC char* write_layout(char* to, std::span<const RowPart> parts) {
  for (const RowPart& part : parts) {
    to = part.is_record() ? write_symbol_number(to, wire::ShortRecord, part.symbol)
                          : write_tag(to, part.tag);
    if (part.is_array()) to = write_tag(to, part.count);
  }
  return to;
}

STATEKIT_FUNC void declare_rows(Draft& draft, const RowPart& row, std::size_t count) {
  draft.require_version_2();
  draft.will_load_into(count * (row.spelled_size - row.size));
}

/// Writes the rows with the types that the parts have. If those are a guess, it stops with false
/// once it finds that others are needed.
inline bool put_rows_as_settled(Draft& draft, const RowSource& source, std::span<RowPart> parts,
                                bool is_guess) {
  char* const start = draft.room((1 + parts.size()) * max_tagged_size);
  draft.advance_to(write_layout(write_counted(start, wire::Rows, source.count), parts));
  const std::size_t row_size = parts[0].size;
  // Every number then has its full width, so that only its sign can still be news.
  const bool is_copy = source.is_laid_out_as_rows && row_size == source.record_size;
  if (RowShuffle shuffle; !is_copy && shuffle.plan(source.map, parts[0], RowShuffle::Way::ToRows)) {
    const auto [to, crc] = draft.claim(source.count * row_size);
    return shuffle.run(to, source.records, source.count, crc);
  }
  const std::size_t most =
      is_copy ? copied_count(row_size)
              : cached_count(source.record_size > row_size ? source.record_size : row_size);
  for (std::size_t done = 0; done != source.count;) {
    const std::size_t count = source.count - done < most ? source.count - done : most;
    const char* const records = source.records + done * source.record_size;
    if (is_copy) {
      draft.append(bytes_of({records, count * row_size}));
      if (is_guess && has_watched_bit(parts[0], records, row_size, count)) return false;
    } else {
      char* const end = source.put(draft.room(count * row_size), records, count, parts.data());
      if (end == nullptr || (is_guess && settle_types(parts))) return false;
      draft.advance_to(end);
    }
    done += count;
  }
  return true;
}

/// The types are guessed from the first and the last record and some between, so that as a rule
/// each record comes from memory once.
[[gnu::noinline]] STATEKIT_FUNC bool put_rows(Draft& draft, const RowSource& source,
                                              std::span<RowPart> parts) {
  const auto measure = [&](std::size_t first, std::size_t count) {
    const char* const records = source.records + first * source.record_size;
    return source.measure(draft.begin(), records, count, parts.data()) != nullptr;
  };
  if (source.count * source.record_size > 2 * cached_size) {
    const std::size_t step = source.count / 32;
    for (std::size_t at = (source.count - 1) % step; at < source.count; at += step) {
      if (!measure(at, 1)) return false;
    }
    if (!measure(0, wire::short_count_limit)) return false;
    settle_types(parts);
    const Draft::Sum before = draft.sum_up();
    if (put_rows_as_settled(draft, source, parts, true))
      return declare_rows(draft, parts[0], source.count), true;
    draft.go_back_to(before);
  }
  if (!measure(0, source.count)) return false;
  settle_types(parts);
  put_rows_as_settled(draft, source, parts, false);
  return declare_rows(draft, parts[0], source.count), true;
}

}  // namespace statekit::detail
