// row_shuffle.ipp: the compiled part of row_shuffle.hpp.
#pragma once

#include <algorithm>

#include "statekit/binary/wire/row_shuffle.hpp"
#include "statekit/binary/wire/vector_loops.hpp"
#include "statekit/core/base/crc32c.hpp"

namespace statekit::detail {

#ifdef __x86_64__

[[gnu::cold, gnu::noinline]] inline bool RowShuffle::add_part(const RowPart& part,
                                                              std::size_t stored_at,
                                                              const RecordMap::Member*& member,
                                                              std::size_t record_at) {
  if (part.count != 0) {
    bool is_moved = true;
    part.for_each_child([&](const RowPart& child, std::size_t offset) {
      is_moved = is_moved && add_part(child, stored_at + offset, member, record_at);
    });
    return is_moved;
  }
  const auto [offset, size, is_signed] = *member++;
  const std::size_t member_at = record_at + offset;
  const bool is_integer = part.type() < wire::F32;
  const bool is_stored_signed = part.type() >= wire::I8;
  if (is_integer ? part.size > size : part.size != size) return false;
  const std::size_t from = writes_rows_ ? member_at : stored_at;
  const std::size_t to = writes_rows_ ? stored_at : member_at;
  const std::size_t from_size = writes_rows_ ? size : part.size;
  const std::size_t to_size = writes_rows_ ? part.size : size;
  for (std::size_t byte = 0; byte != size; ++byte) {
    if (byte < from_size) loaded_ |= std::uint64_t{1} << (from + byte);
    if (byte >= to_size) continue;
    const std::uint64_t bit = std::uint64_t{1} << (to + byte);
    stored_ |= bit;
    copied_ |= byte < from_size ? bit : 0;
    extended_ |= byte >= from_size && is_stored_signed ? bit : 0;
    sources_[to + byte] = static_cast<std::uint8_t>(from + std::min(byte, from_size - 1));
  }
  if (!is_integer) return true;
  const bool keeps_sign = is_signed && is_stored_signed;
  const std::size_t fitting_bits =
      keeps_sign ? 8 * part.size
                 : std::min<std::size_t>(8 * part.size - (is_stored_signed ? 1 : 0),
                                         8U * size - (is_signed ? 1U : 0U));
  for (std::size_t bit = fitting_bits; bit < 8 * from_size; ++bit) {
    (keeps_sign ? sign_bits_ : zero_bits_)[from + bit / 8] |=
        static_cast<std::uint8_t>(1U << bit % 8);
  }
  // Bits are compared with their neighbours only within 8 bytes.
  return !keeps_sign || from_size == part.size || from % 8 + from_size <= 8;
}

[[gnu::noinline]] STATEKIT_FUNC bool RowShuffle::plan(const RecordMap& map, const RowPart& row,
                                                      Way way) {
  if (row.size > map.record_size || !cpu::has(vector_loops::checksum_features)) return false;
  writes_rows_ = way == Way::ToRows;
  from_size_ = writes_rows_ ? map.record_size : row.size;
  to_size_ = writes_rows_ ? row.size : map.record_size;
  per_line_ = vector_loops::line_size / map.record_size;
  for (std::size_t at = 0; at != per_line_; ++at) {
    const RecordMap::Member* member = map.members.data();
    if (!add_part(row, at * row.size, member, at * map.record_size)) return false;
  }
  return true;
}

[[STATEKIT_WIDE_VECTORS]] inline std::size_t RowShuffle::run_lines(char* to, const char* from,
                                                                   std::size_t count,
                                                                   std::uint32_t* crc,
                                                                   bool& fits) const {
  using Words = vector_loops::Line;
  using Signed = Vector<std::int8_t, sizeof(Words)>;
  const VectorScope scope;
  const std::size_t per_line = per_line_;
  const std::size_t from_step = per_line * from_size_;
  const std::size_t to_step = per_line * to_size_;
  const std::uint64_t copied = copied_;
  const std::uint64_t extended = extended_;
  std::uint64_t loaded = loaded_;
  std::uint64_t stored = stored_;
  const char* const rows = writes_rows_ ? to : from;
  const std::size_t rows_step = writes_rows_ ? to_step : from_step;
  // The checksum keeps well behind the stores, for which its loads would have to wait, but
  // by less than a page, at which the CPU would mistake the one for the other.
  const std::size_t lag = crc == nullptr ? count * sizeof(Words) : (writes_rows_ ? 2048 : 64);
  std::size_t summed = 0;
  CrcFolder<sizeof(Words)> folder(crc != nullptr ? ~*crc : 0);
  Words sources;
  load_vector(sources, sources_.data());
  Words any{};
  Words changes{};
  Words words;
  for (std::size_t done = 0;; done += rows_step, from += from_step, to += to_step) {
    if (done >= summed + lag) {
      load_vector(words, rows + summed);
      folder.add(words);
      summed += sizeof words;
    }
    if (count < per_line) [[unlikely]] {
      loaded &= (std::uint64_t{1} << count * from_size_) - 1;
      stored &= (std::uint64_t{1} << count * to_size_) - 1;
    }
    vector_loops::load_chosen(words, loaded, from);
    any |= words;
    changes |= words ^ (words + words);
    Words moved{};
    vector_loops::shuffle_into(moved, copied, words, sources);
    if (extended != 0) {
      const auto signs = reinterpret_cast<Words>(reinterpret_cast<Signed>(words) < 0);
      vector_loops::shuffle_into(moved, extended, signs, sources);
    }
    vector_loops::store_chosen(to, stored, moved);
    if (count <= per_line) break;
    count -= per_line;
  }
  load_vector(words, zero_bits_.data());
  any &= words;
  load_vector(words, sign_bits_.data());
  fits = vector_loops::any_of(any | (changes & words)) == 0;
  if (summed != 0) *crc = ~folder.finish();
  return summed;
}

[[gnu::noinline]] STATEKIT_FUNC bool RowShuffle::run(char* to, const char* from, std::size_t count,
                                                     std::uint32_t* crc) const {
  bool fits = false;
  const std::size_t summed = run_lines(to, from, count, crc, fits);
  const std::string_view rows(writes_rows_ ? to : from,
                              count * (writes_rows_ ? to_size_ : from_size_));
  if (crc != nullptr) *crc = crc32c(bytes_of(rows.substr(summed)), *crc);
  return fits;
}

#else

STATEKIT_FUNC bool RowShuffle::plan(const RecordMap& /*map*/, const RowPart& /*row*/, Way /*way*/) {
  return false;
}

STATEKIT_FUNC bool RowShuffle::run(char* /*to*/, const char* /*from*/, std::size_t /*count*/,
                                   std::uint32_t* /*crc*/) const {
  return false;
}

#endif

}  // namespace statekit::detail
