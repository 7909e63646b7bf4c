// symbol_table.hpp: numbers the distinct symbols of one walk, from 0.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "statekit/core/base/hash_index.hpp"
#include "statekit/core/base/owned.hpp"
#include "statekit/core/inlining.hpp"
#include "statekit/reflect/types/symbol.hpp"

namespace statekit::detail {

/// The first few dozen symbols of C++ types cost no allocation.
class SymbolTable {
 public:
  SymbolTable() {
    // One memset of this size becomes a string instruction, which is slow to start.
    STATEKIT_UNROLL(16)
    for (std::size_t at = 0; at < slot_count; at += sizeof(Uint128))
      store_raw(&slots_[at], Uint128{0});
  }

  [[nodiscard]] std::size_t size() const { return size_; }
  /// The sum of the symbols' sizes.
  [[nodiscard]] std::size_t byte_count() const { return byte_count_; }

  std::string_view operator[](std::size_t id) const {
    const Entry& entry = id < inline_count ? first_[id + 1] : spill_->later[id - inline_count];
    return {entry.data, entry.size};
  }

  /// A new symbol's number equals the table's size before the call.
  STATEKIT_INLINE std::size_t intern(const Symbol& symbol) {
    // Its first slot settles it for every symbol of a C++ type, unless two hashes collide.
    const std::size_t slot = symbol.hash % slot_count;
    const std::size_t entry = slots_[slot];
    if (entry != 0)
      return first_[entry].data == symbol.bytes.data() ? entry - 1 : search_or_add(symbol);
    if (!symbol.lasting || size_ >= inline_count) return search_or_add(symbol);
    return add_inline(slot, {symbol.bytes.data(), symbol.bytes.size()});
  }

 private:
  static constexpr std::size_t slot_count = 256;
  static constexpr std::size_t inline_count = 64;

  struct Entry {
    const char* data;
    std::size_t size;
  };

  struct Spill {
    std::vector<Entry> later;
    HashIndex index;  ///< Of `later`.
    std::vector<Bytes> copies;
  };

  std::size_t add_inline(std::size_t slot, Entry entry) {
    const std::size_t id = size_++;
    byte_count_ += entry.size;
    first_[id + 1] = entry;
    slots_[slot] = static_cast<std::uint8_t>(id + 1);
    return id;
  }

  std::size_t search_or_add(const Symbol& symbol);

  Entry keep(const Symbol& symbol);

  Spill& spill();

  std::size_t size_ = 0;
  std::size_t byte_count_ = 0;
  Owned<Spill> spill_;
  std::array<std::uint8_t, slot_count> slots_;  ///< Positions in `first_`; 0 in a free slot.
  std::array<Entry, 1 + inline_count> first_;   ///< Set from 1 to `size_`.
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/reflect/walk/symbol_table.ipp"
#endif
