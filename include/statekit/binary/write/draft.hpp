// draft.hpp: a message while it is written: its buffer, its symbols and its checksum so far.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <utility>

#include "statekit/binary/wire/constants.hpp"
#include "statekit/binary/wire/packing.hpp"
#include "statekit/binary/wire/rows.hpp"
#include "statekit/binary/write/tagged.hpp"
#include "statekit/core/walk/context.hpp"
#include "statekit/reflect/walk/symbol_table.hpp"

namespace statekit::detail {

/// A long body is checksummed as it grows, while its bytes are still in a cache.
class Draft {
 public:
  /// The checksum of the body up to `end`.
  struct Sum {
    std::size_t end = wire::header_size;
    std::uint32_t crc = 0;
  };

  /// Takes over the content of `buffer`.
  Draft(WalkContext& context, Bytes& buffer);

  char* begin() { return reinterpret_cast<char*>(buffer_.data()); }
  std::size_t position() { return static_cast<std::size_t>(at_ - begin()); }
  STATEKIT_INLINE bool has_room(std::size_t levels) { return walk_.has_room(levels); }
  SymbolTable& symbols() { return symbols_; }

  /// The cursor, with `size + slack` bytes free after it.
  STATEKIT_INLINE char* room(std::size_t size) {
    if (limit_ - at_ < static_cast<std::ptrdiff_t>(size)) [[unlikely]]
      grow(size);
    return at_;
  }

  /// How far one may write without asking for `room`.
  [[nodiscard]] const char* limit() const { return limit_; }

  void advance_to(char* end) { at_ = end; }

  /// Takes back what was written from that position on.
  void go_back_to(std::size_t position) {
    at_ = begin() + position;
    will_change_from(position);
  }

  /// Counts what a load will charge for a container, whose elements may take far less here.
  void will_load_into(std::size_t bytes) { loaded_size_ += bytes; }
  std::uint64_t& loaded_size() { return loaded_size_; }

  /// For a part that the first version lacks.
  void require_version_2() { version_ = 2; }

  /// Takes the checksum of all that is written, and gives the state to `go_back_to`.
  Sum sum_up();

  void go_back_to(Sum sum) {
    at_ = begin() + sum.end;
    sum_ = sum;
  }

  /// Goes past `size` bytes. The caller writes them, and continues the checksum over them.
  std::pair<char*, std::uint32_t*> claim(std::size_t size);

  /// Copies and checksums in one pass.
  void append(std::span<const std::byte> bytes);

  /// A list or a tuple of at least `cached_size` bytes of numbers.
  template <class Number>
  void put_long_array(Kind kind, std::span<const Number> values);

  /// Packs the list or tuple at `mark`, whose elements came one by one, if they turned out all
  /// ints or all floats.
  void pack_numbers(Kind kind, std::size_t count, std::size_t mark);

 protected:
  /// Free bytes that `room` always leaves, enough for any value of bounded size.
  static constexpr std::size_t slack = 80;

  void will_change_from(std::size_t position) {
    if (position < sum_.end) [[unlikely]] {
      sum_ = {};
      sums_ahead_ = false;
    }
  }

  /// The elements of the list or tuple at `mark`.
  std::string_view elements_at(std::size_t mark, std::size_t count) {
    return {begin() + mark + 1 + varint_size(count), at_};
  }

  /// Gives it another tag, and for its elements the `size` bytes that lie after the cursor.
  void replace_elements(std::size_t mark, std::size_t count, unsigned tag, std::size_t size);

  /// Goes on at the end of the buffer, which has been rewritten.
  void reopen();

  /// Of the first `size` bytes, once the header is written.
  std::uint32_t checksum(std::size_t size);

  // NOLINTBEGIN(*-non-private-member-variables-in-classes): Writer is the other half of this class.
  char* at_;
  char* limit_;
  Bytes& buffer_;
  std::uint64_t loaded_size_ = 0;
  std::uint8_t version_ = wire::first_version;
  bool sums_ahead_ = true;  ///< Until that has once been in vain.
  Sum sum_;
  SymbolTable symbols_;
  // NOLINTEND(*-non-private-member-variables-in-classes)

 private:
  static constexpr std::size_t first_size = 256;
  /// `limit_` lies at most so far ahead, so that `grow` sees the bytes before they leave the cache.
  static constexpr std::size_t sum_interval = 128 << 10U;
  /// The last so many bytes are left out, as a short list among them may yet be packed.
  static constexpr std::size_t unsettled_size = 16 << 10U;

  void grow(std::size_t size);
  void sum_until(std::size_t end);

  WalkContext& walk_;
};

/// Integers are written as a sample of them would be, and once more if that was too narrow.
template <class Number>
[[gnu::noinline]] void Draft::put_long_array(Kind kind, std::span<const Number> values) {
  const auto start = [&](unsigned type) {
    at_ = write_counted(room(0), wire::packed_tag(kind, type), values.size());
    room(values.size() * wire::size_of(type));
  };
  if constexpr (std::is_floating_point_v<Number>) {
    const unsigned type = packed_type(values);
    start(type);
    if (wire::size_of(type) == sizeof(Number)) return append(std::as_bytes(values));
    at_ = pack(at_, values, type);
  } else {
    IntegerRangeOf range;
    const std::size_t step = values.size() / 64;
    for (std::size_t at = (values.size() - 1) % step; at < values.size(); at += step) {
      range.add(Integer::of(static_cast<integer_t<Number>>(values[at])));
    }
    for (const Sum before = sum_up();; go_back_to(before)) {
      const unsigned type = range.type();
      start(type);
      sum_up();
      at_ = pack_guessed(at_, values, type, range, sum_.crc);
      sum_.end = position();
      if (range.type() == type) return;
    }
  }
}

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/write/draft.ipp"
#endif
