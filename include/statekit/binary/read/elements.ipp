// elements.ipp: the compiled part of elements.hpp.
#pragma once

#include <cstring>

#include "statekit/binary/read/elements.hpp"

namespace statekit::detail {

[[gnu::noinline]] STATEKIT_FUNC void Reader::take_row_part(std::vector<RowPart>& parts) {
  context_.charge(1, sizeof(RowPart));
  const unsigned first = tag();
  RowPart part{static_cast<std::uint8_t>(first)};
  Symbol symbol;
  if (wire::kinds[first] == Kind::Record) {
    const std::size_t id = symbol_at(at_).first;
    const StoredSymbol& stored = take_symbol();
    part = {wire::Record, stored.name_count, id};
    symbol.bytes = stored.bytes();
  } else if (!parts.empty() && part.is_array()) {
    part.count = static_cast<std::uint8_t>(take(2)[1]);
  } else if (!parts.empty() && (first == wire::False || part.type() < wire::NumberTypeCount)) {
    ++at_;
    part.watched = first == wire::False ? 0xFE : 0;
    return parts.push_back(part);
  } else {
    context_.fail(concat("expected the layout of ", parts.empty() ? "a record" : "a field",
                         " in packed rows, found the tag ", first));
  }
  if (part.count == 0 || (part.is_array() && part.count >= wire::short_count_limit)) {
    context_.fail("expected a record with fields or an array of 1 to 127 in packed rows");
  }
  parts.push_back(part);
  PathFrame frame(context_);
  if (part.is_record()) frame.name_by(&name_symbol_field, &symbol);
  for (std::size_t child = 0; child < (part.is_record() ? part.count : 1); ++child) {
    frame.at(child);
    take_row_part(parts);
  }
}

/// Rows are charged as if the tags that they lack were there, since a reader may spell them out.
[[gnu::noinline]] STATEKIT_FUNC void Reader::take_rows(StoredRows& rows) {
  if (frame_.version < 2) fail_tag(wire::Rows);
  rows.count = take_count(1);
  if (rows.count == 0) context_.fail("expected packed rows, found none");
  {
    PathFrame frame(context_);
    frame.at(0);
    take_row_part(rows.parts);
  }
  lay_out(rows.parts);
  const RowPart& row = rows.parts[0];
  rows.first = take(saturating_multiply(rows.count, row.size));
  const std::uint64_t tags = saturating_multiply(rows.count, row.spelled_size - row.size);
  context_.charge(tags, 1);
  count_expansion(saturating_multiply(tags, cost::walked_body_byte));
  for (std::size_t done = 0, most = cached_count(row.size); done < rows.count; done += most) {
    if (has_watched_bit(row, rows.row(done), row.size, std::min(most, rows.count - done)))
      context_.fail("expected 0 or 1 for each bool in packed rows, found another byte");
  }
  for (RowPart& part : rows.parts) part.watched = 0;
}

/// A row keeps its place for the whole reading, since `load_into` tells values by their places.
[[gnu::noinline]] STATEKIT_FUNC char* Reader::room_to_spell(const StoredRows& rows) {
  if (!spelled_) spelled_.reset(new SpelledRows());
  SpelledRows& spelled = *spelled_;
  const auto [id, is_new] = spelled.tables.meet({rows.first});
  constexpr std::size_t before = sizeof(std::uint64_t);  // For `unpack_integer`.
  if (is_new) spelled.buffers.emplace_back();
  Bytes& buffer = spelled.buffers[id];
  if (buffer.empty()) {
    const RowPart& row = rows.parts[0];
    buffer.resize_for_overwrite(before + rows.count * row.spelled_size + 1);
    std::memset(buffer.data(), 0, before);
    buffer[buffer.size() - 1] = std::byte{wire::End};
    context_.count_as_input(rows.count * std::min(row.spelled_size - row.size, row.size));
  }
  return reinterpret_cast<char*>(buffer.data()) + before;
}

[[gnu::noinline]] STATEKIT_FUNC void Reader::Elements::open_rows() {
  Owned<StoredRows> rows(new StoredRows());
  reader_.take_rows(*rows);
  size_ = rows->count;
  packed_ = rows->first;
  outer_end_ = reader_.end_;
  rows_ = rows.release();
}

[[gnu::noinline]] STATEKIT_FUNC bool Reader::Elements::copy_rows(void* to, const char* from,
                                                                 std::size_t count) {
  const RowPart& row = rows_->parts[0];
  const std::size_t size = count * row.size;
  if (std::uint32_t* const crc = reader_.checksum_over(from, size)) {
    *crc = crc32c_of_copy(bytes_of({from, size}), static_cast<std::byte*>(to), *crc);
  } else {
    std::memcpy(to, from, size);
  }
  return !has_watched_bit(row, static_cast<const char*>(to), row.size, count);
}

[[gnu::noinline]] STATEKIT_FUNC void Reader::Elements::show_next() {
  if (rows_ == nullptr) {
    if (outer_end_ == nullptr) outer_end_ = reader_.end_;
    const std::size_t size = wire::size_of(type_);
    element_ = {};
    char* tag = element_.data() + element_.size() - 1 - size;  // At the end, for unpack_integer.
    *tag = static_cast<char>(wire::Number + type_);
    std::memcpy(tag + 1, std::exchange(packed_, packed_ + size), size);
    reader_.at_ = tag;
    reader_.end_ = tag + 1 + size;
    return;
  }
  StoredRows& rows = *rows_;
  const RowPart& row = rows.parts[0];
  if (rows.spelled == nullptr) rows.spelled = reader_.room_to_spell(rows);
  char* const spelled = rows.spelled + rows.done * row.spelled_size;
  if (rows.done >= rows.spelled_until) {
    const std::size_t count = std::min(size_ - rows.done, cached_count(row.spelled_size));
    spell_out(row, packed_, spelled, row, count);
    rows.spelled_until = rows.done + count;
  }
  packed_ = rows.row(++rows.done);
  reader_.at_ = spelled;
  reader_.end_ = rows.spelled + size_ * row.spelled_size;
}

[[gnu::noinline]] STATEKIT_FUNC void Reader::Elements::leave() {
  reader_.at_ = packed_;
  reader_.end_ = outer_end_;
  delete rows_;
}

}  // namespace statekit::detail
