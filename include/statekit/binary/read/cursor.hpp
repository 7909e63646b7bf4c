// cursor.hpp: a position in a message's body, with bounds checks, that follows shared values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "statekit/binary/wire/constants.hpp"
#include "statekit/binary/wire/frame.hpp"
#include "statekit/reflect/walk/read_context.hpp"

namespace statekit::detail {

/// The body ends with a tag that starts no value, so looking at a tag needs no bounds check.
class Cursor {
 public:
  struct Bookmark {
    const char* at;
    std::size_t next_shared;
    std::size_t key_depth;
    std::uint64_t detours;
  };

  STATEKIT_INLINE Cursor(std::span<const std::byte> bytes, const LoadOptions& options,
                         bool defers_checksum)
      : frame_(open_frame(bytes, defers_checksum)),
        at_(frame_.begin + wire::header_size),
        end_(frame_.body_end),
        context_(Activity::Decoding, options, bytes.size()),
        unchecked_(defers_checksum ? frame_.begin : nullptr) {}

  ReadContext& context() { return context_; }

  [[nodiscard]] std::uint64_t offset() const {
    return static_cast<std::uint64_t>(at_ - frame_.begin);
  }

  STATEKIT_INLINE Kind kind() {
    const Kind kind = wire::kinds[tag()];
    return kind != wire::no_kind ? kind : wire::kinds[static_cast<std::uint8_t>(*peek())];
  }

  /// Also true at a byte that starts no value, which whatever follows then refuses.
  [[nodiscard]] STATEKIT_INLINE bool at_marker() const {
    return wire::kinds[tag()] == wire::no_kind;
  }

  [[nodiscard]] bool at_note() const { return tag() == wire::Noted; }

  std::shared_ptr<const void> marker_token();

  void through_shared(Action action);

  [[nodiscard]] Bookmark bookmark() const { return {at_, next_shared_, key_depth_, detours_}; }

  /// What was read since the bookmark will be read again, so it is charged.
  void rewind(const Bookmark& bookmark) {
    context_.charge(static_cast<std::uint64_t>(at_ - bookmark.at) + detours_ - bookmark.detours, 1);
    detours_ = bookmark.detours;
    at_ = bookmark.at;
    next_shared_ = bookmark.next_shared;
    key_depth_ = bookmark.key_depth;
  }

 protected:
  [[nodiscard]] STATEKIT_INLINE unsigned tag() const { return static_cast<std::uint8_t>(*at_); }
  [[nodiscard]] std::size_t remaining() const { return static_cast<std::size_t>(end_ - at_); }

  STATEKIT_INLINE const char* take(std::uint64_t size) {
    if (size > remaining()) [[unlikely]]
      fail_short(size);
    return std::exchange(at_, at_ + size);
  }

  /// The varint after the tag at `from`, and where it ends.
  STATEKIT_INLINE std::pair<std::uint64_t, const char*> number_after(const char* from) const {
    std::uint64_t number = 0;
    const char* after = read_varint(from + 1, end_, number);
    if (after == nullptr) [[unlikely]]
      fail_varint();
    return {number, after};
  }

  /// Takes a tag and its varint.
  STATEKIT_INLINE std::uint64_t take_number() {
    const auto [number, after] = number_after(at_);
    at_ = after;
    return number;
  }

  /// Takes a tag and a count of things that need `unit` bytes each at least.
  STATEKIT_INLINE std::size_t take_count(std::size_t unit) {
    const std::uint64_t count = take_number();
    if (const std::uint64_t size = saturating_multiply(count, unit); size > remaining())
        [[unlikely]] {
      fail_short(size);
    }
    return count;
  }

  /// The tag of the value here, inside any markers.
  const char* peek();

  /// The value after the `Noted` tag at `at`.
  [[nodiscard]] const char* noted_value(const char* at) const {
    if (frame_.version < 2) fail_tag(wire::Noted);
    const Kind kind = wire::kinds[static_cast<std::uint8_t>(at[1])];
    if (kind != Kind::Dict && kind != Kind::Record && kind != Kind::Enum) {
      context_.fail("expected a dict, a record or an enum member under a note");
    }
    return at + 1;
  }

  void require_note() const {
    if (tag() != wire::Dict) context_.fail("expected a dict as a note");
  }

  /// Goes past the marked value if it has been read before, which costs nothing; else false.
  bool pass_known_marker();

  /// Hashing and sorting a key walks all that it refers to, once for each key around it. So inside
  /// keys, what takes no room in the body is charged at `cost`.
  void count_expansion(std::uint64_t cost) {
    expansion_ = saturating_add(expansion_, cost);
    if (key_depth_ != 0) context_.charge(cost, key_depth_);
  }

  /// A checksum that was deferred is taken as far as `end`, or to its own end and compared.
  void check_until(const char* end);
  void finish_checksum() {
    if (unchecked_ != nullptr) [[unlikely]]
      check_the_rest();
  }

  /// The checksum, for the caller to continue over these bytes; null if they need none.
  std::uint32_t* checksum_over(const char* from, std::size_t size);

  [[noreturn, gnu::cold]] void fail_tag(unsigned found) const;

  // NOLINTBEGIN(*-non-private-member-variables-in-classes): Reader is the other half of this class.
  Frame frame_;
  const char* at_;
  const char* end_;
  ReadContext context_;
  std::size_t tensor_count_ = 0;  ///< Grows whenever a tensor is passed.
  std::size_t key_depth_ = 0;     ///< The dict keys and set elements that the cursor is inside.
                                  // NOLINTEND(*-non-private-member-variables-in-classes)

 private:
  /// What the first reading learnt of a shared value. `end` is null until that is over.
  struct SharedValue {
    const char* begin = nullptr;
    const char* content = nullptr;  ///< Inside all markers.
    const char* end = nullptr;
    std::size_t next_shared = 0;
    std::size_t height = 0;
    std::uint64_t cost_in_key = 0;
    bool holds_tensors = false;
    std::shared_ptr<const void> token{};
  };

  struct Marker {
    std::size_t id;
    const char* after;  ///< The end of an `Again`; null at a `Shared`.
  };

  void jump(const char* to) {
    detours_ += static_cast<std::uint64_t>(at_ - to);
    at_ = to;
  }

  Marker earlier_shared(const char* at);

  Marker marker();

  /// Counts levels and expansion from zero while it lives, and then adds them to the outer counts,
  /// also after a failure, which a variant may survive.
  class Measure {
   public:
    explicit Measure(Cursor& cursor)
        : cursor_(cursor),
          expansion_(std::exchange(cursor.expansion_, 0)),
          deepest_(cursor.context_.begin_measure()) {}
    Measure(const Measure&) = delete;
    Measure& operator=(const Measure&) = delete;
    ~Measure() {
      cursor_.expansion_ = saturating_add(expansion_, cursor_.expansion_);
      cursor_.context_.end_measure(deepest_);
    }

    [[nodiscard]] std::size_t height() const { return cursor_.context_.end_measure(0); }

   private:
    Cursor& cursor_;
    std::uint64_t expansion_;
    std::size_t deepest_;
  };

  void read_shared(std::size_t id, Action action);

  void check_the_rest();

  [[noreturn, gnu::cold]] void fail_short(std::uint64_t size) const;

  [[noreturn, gnu::cold]] void fail_varint() const;

  const char* unchecked_;  ///< Where `crc_` has come to; null once the checksum is known to match.
  std::uint32_t crc_ = 0;
  std::vector<SharedValue> shared_;
  std::size_t next_shared_ = 0;
  std::uint64_t detours_ = 0;    ///< Added to `offset()`, it gives the bytes that were read.
  std::uint64_t expansion_ = 0;  ///< The sum of what `count_expansion` was told.
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/read/cursor.ipp"
#endif
