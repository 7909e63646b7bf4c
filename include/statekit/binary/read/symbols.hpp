// symbols.hpp: a message's symbols, and the plans that match them to the reader's types.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "statekit/binary/wire/frame.hpp"
#include "statekit/core/base/owned.hpp"
#include "statekit/reflect/enum.hpp"
#include "statekit/reflect/walk/field_matching.hpp"

namespace statekit::detail {

/// How to read a stored layout that differs from the reader's. Made once a message.
struct Plan {
  static constexpr std::uint16_t end = 0xFFFF;

  const RecordInfo* info = nullptr;
  std::vector<std::string_view> stored_names{};
  /// For each stored field, what `FieldMatcher` gave; then `end`.
  std::vector<std::uint16_t> targets{};
  std::vector<std::size_t> missing{};  ///< The reader's fields whose absence may matter.
  bool is_silent = false;         ///< Whether following it reports nothing, as a shortcut needs.
  bool skips_containers = false;  ///< Whether a `FastReader` has met a field that it cannot pass.
  Plan* next = nullptr;           ///< For another type that reads the same symbol.
};

/// A symbol, and what it was last read as. It has no initializers, so that unused ones are free.
struct StoredSymbol {
  const char* data;
  std::size_t size;
  const void* read_as;  ///< A `RecordInfo`, or an enum's `type_tag`.
  std::uint64_t member;
  Plan* plan;   ///< Null if the layouts are equal.
  Plan* plans;  ///< All that were made.
  std::size_t name_count;
  std::uint32_t hash;
  bool checked;  ///< Until then the last two are unset.

  [[nodiscard]] std::string_view bytes() const { return {data, size}; }

  /// Whether it is the type's own symbol, or `plan` is for that type.
  STATEKIT_INLINE bool is_layout_of(const RecordInfo& info) {
    return read_as == &info || learn_layout(info);
  }

  /// Whether it is one of the enum's own symbols, or has been found to fit it.
  template <class E>
  STATEKIT_INLINE bool is_member_of() {
    return read_as == &type_tag<E> || learn_member<E>();
  }

  template <class E>
  [[nodiscard]] E member_as() const {
    return enum_from_number<E>(static_cast<std::underlying_type_t<E>>(member));
  }

  template <class E>
  void remember(E value) {
    read_as = &type_tag<E>;
    member = bits_of(value);
  }

 private:
  bool learn_layout(const RecordInfo& info);

  template <class E>
  [[gnu::noinline]] bool learn_member() {
    const auto is_own = [&](const Spelling<E>& own) {
      return same_text(own.symbol.bytes, bytes());
    };
    constexpr std::size_t count = enum_spellings<E>.size();
    std::size_t index = 0;
    if constexpr (count <= 3) {
      STATEKIT_UNROLL(3)  // Each is then compared with constants.
      for (; index != count; ++index) {
        if (is_own(enum_spellings<E>[index])) break;
      }
    } else {
      constexpr std::size_t name_at = member_symbol_size<E>("");
      if (size <= name_at) return false;
      index = find_spelling<E>({data + name_at, size - name_at}, is_own);
    }
    if (index == count) return false;
    remember(enum_spellings<E>[index].value);
    return true;
  }
};

class StoredSymbols {
 public:
  /// `context` may be null if the symbols `are_few`.
  STATEKIT_INLINE StoredSymbols(const Frame& frame, ReadContext* context) {
    TableCursor table(frame, frame.body_end + 1);
    size_ = table.count();
    short_count_ = std::min(size_, wire::short_symbol_limit);
    if (size_ > first_.size()) make_room(*context);
    for (std::size_t id = 0; id < size_; ++id) {
      const std::string_view bytes = table.sized();
      StoredSymbol& symbol = symbols_[id];
      symbol.data = bytes.data();
      symbol.size = bytes.size();
      symbol.read_as = symbol.plans = nullptr;
      symbol.checked = false;
    }
    table_end_ = table.at();
  }
  StoredSymbols(const StoredSymbols&) = delete;
  StoredSymbols& operator=(const StoredSymbols&) = delete;
  ~StoredSymbols() = default;

  static bool are_few(const Frame& frame) {
    return static_cast<std::uint8_t>(frame.body_end[1]) <= std::tuple_size_v<decltype(first_)>;
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  /// How many of the symbols fit in a tag.
  [[nodiscard]] std::size_t short_count() const { return short_count_; }
  [[nodiscard]] const char* table_end() const { return table_end_; }
  StoredSymbol& operator[](std::size_t id) { return symbols_[id]; }

  /// The symbol, once it is known to be well formed. One that equals the reader's own needs no
  /// check.
  StoredSymbol& checked(const ReadContext& context, std::uint64_t id);

  /// Makes `symbol.plan` the one for `info`.
  [[gnu::cold]] void plan(ReadContext& context, StoredSymbol& symbol, const RecordInfo& info);

 private:
  void make_room(ReadContext& context);

  [[gnu::cold]] void check(const ReadContext& context, std::uint64_t id);

  std::size_t size_;
  std::size_t short_count_;
  const char* table_end_;
  std::array<StoredSymbol, 16> first_;
  StoredSymbol* symbols_ = first_.data();
  std::vector<StoredSymbol> many_;
  std::vector<Owned<Plan>> plans_;
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/binary/read/symbols.ipp"
#endif
