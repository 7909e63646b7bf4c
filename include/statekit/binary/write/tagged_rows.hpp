// tagged_rows.hpp: packs records that were written one by one, if they turn out to be rows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "statekit/binary/write/rows.hpp"

namespace statekit::detail {

class TaggedRows {
 public:
  explicit TaggedRows(Draft& draft) : draft_(draft) {}

  /// Whether `values`, which start with a record, are `count` rows of one layout.
  [[gnu::noinline]] bool measure(std::string_view values, std::size_t count) {
    at_ = values.data();
    end_ = at_ + values.size();
    count_ = count;
    while (count-- != 0) {
      if (take(0) == refused) return false;
    }
    for (const RowPart& part : parts_) {
      if (!part.range.has_type()) return false;
    }
    settle_types(parts_);
    return true;
  }

  /// The most that `write` needs.
  [[nodiscard]] std::size_t room() const {
    return parts_.size() * max_tagged_size + count_ * parts_[0].size + sizeof(std::uint64_t);
  }

  /// Writes the layout and the rows of the same `values`, and gives their size.
  [[gnu::noinline]] std::size_t write(char* to, std::string_view values) {
    at_ = values.data();
    to_ = write_layout(to, parts_);
    for (std::size_t row = 0; row < count_; ++row) put(parts_[0]);
    declare_rows(draft_, parts_[0], count_);
    return static_cast<std::size_t>(to_ - to);
  }

 private:
  static constexpr std::size_t refused = 0;

  unsigned take_byte() { return static_cast<std::uint8_t>(*at_++); }

  std::size_t take_symbol(unsigned tag) {
    std::uint64_t id = tag - wire::ShortRecord;
    if (tag == wire::Record) at_ = read_varint(at_, at_ + max_varint_size, id);
    return id;
  }

  /// The first row adds each part, and the others must agree with it.
  bool has_part(std::size_t index, unsigned tag, std::size_t count, std::size_t symbol) {
    if (index == parts_.size()) add_part({static_cast<std::uint8_t>(tag), count, symbol});
    const RowPart& part = parts_[index];
    return part.tag == tag && part.symbol == symbol && (part.is_record() || part.count == count);
  }

  [[gnu::noinline]] void add_part(RowPart part) {
    if (part.is_record()) {
      for (SymbolParts names(draft_.symbols()[part.symbol]); !names.done(); names.next())
        ++part.count;
    }
    parts_.push_back(part);
  }

  bool take_numbers(std::size_t index, unsigned type, std::size_t count) {
    if (!has_part(index, unsigned{wire::Number} + (type < wire::F32 ? wire::U8 : wire::F32), 0, 0))
      return false;
    RowPart& part = parts_[index];
    part.needs_float64 |= type == wire::F64;
    const char* const end = at_ + count * wire::size_of(type);
    for (; type < wire::F32 && at_ != end; at_ += wire::size_of(type))
      part.range.add(unpack_integer(at_, type));
    at_ = end;
    return true;
  }

  /// Takes a value for the part at `index`, and gives the index after all that is inside it.
  [[gnu::noinline]] std::size_t take(std::size_t index) {
    if (at_ == end_) return refused;  // A shared value that recurs has no bytes yet.
    const unsigned tag = take_byte();
    const Kind kind = wire::kinds[tag];
    std::size_t next = index + 1;
    if (tag < wire::small_limit) {
      if (!take_numbers(index, wire::U8, 0)) return refused;
      parts_[index].range.add(Integer::of(tag));
    } else if (tag - wire::Number < wire::NumberTypeCount) {
      if (!take_numbers(index, tag - wire::Number, 1)) return refused;
    } else if (kind == Kind::Record) {
      if (!has_part(index, wire::Record, 0, take_symbol(tag)) || parts_[index].count == 0)
        return refused;
      for (std::size_t left = parts_[index].count; left != 0 && next != refused; --left)
        next = take(next);
    } else if (kind == Kind::List || kind == Kind::Tuple) {
      std::size_t count = take_byte();
      if (count == 0 || count >= wire::short_count_limit ||
          !has_part(index, wire::container_tag(kind), count, 0)) {
        return refused;
      }
      if (tag >= wire::PackedList) return take_numbers(next, tag % 16, count) ? next + 1 : refused;
      for (; count != 0 && next != refused; --count) next = take(index + 1);
    } else if (kind != Kind::Bool || !has_part(index, wire::False, 0, 0)) {
      return refused;
    }
    return next;
  }

  void put_number(const RowPart& part, unsigned type) {
    if (type < wire::F32) {
      store_raw(to_, unpack_integer(at_, type).bits);
    } else if (part.needs_float64) {
      store_raw(to_, unpack_real(at_, type));
    } else {
      std::memcpy(to_, at_, sizeof(float));
    }
    at_ += wire::size_of(type);
    to_ += part.size;
  }

  [[gnu::noinline]] void put(const RowPart& part) {
    const unsigned tag = take_byte();
    if (part.count == 0 && tag < wire::Number) {
      store_raw(to_, std::uint64_t{part.is_number() ? tag : tag - wire::False});
      to_ += part.size;
      return;
    }
    if (part.is_record()) take_symbol(tag);
    if (part.is_array()) take_byte();
    if (tag < wire::Number)
      return part.for_each_child([&](const RowPart& child, std::size_t /*at*/) { put(child); });
    const RowPart& number = (&part)[part.count != 0 ? 1 : 0];
    std::size_t left = part.count;
    do put_number(number, tag % 16);
    while (left-- > 1);
  }

  Draft& draft_;
  std::vector<RowPart> parts_;
  std::size_t count_ = 0;
  const char* at_ = nullptr;
  const char* end_ = nullptr;
  char* to_ = nullptr;
};

}  // namespace statekit::detail
