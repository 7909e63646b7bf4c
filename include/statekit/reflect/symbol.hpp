// symbol.hpp: a record's layout or an enum member's name, packed as a message stores it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/core/hash_index.hpp"
#include "statekit/core/inlining.hpp"
#include "statekit/core/varint.hpp"
#include "statekit/reflect/type_name.hpp"

namespace statekit::detail {

/// The type's name, its version, then the field names or the one member name. Each name follows its
/// length; lengths and the version are varints. The bytes are well formed and borrowed.
struct Symbol {
  std::string_view bytes;
  std::uint32_t hash = 0;
  /// The bytes stay at this address, unchanged, for the whole walk.
  bool lasting = false;
};

/// A hash that is the same at compile time and at run time.
constexpr std::uint32_t symbol_hash(std::string_view bytes) {
  std::uint64_t hash = 0;
  for (const char byte : bytes) hash = (hash ^ static_cast<unsigned char>(byte)) * golden_ratio;
  return static_cast<std::uint32_t>(mix(hash));
}

constexpr Symbol make_symbol(std::string_view bytes, bool lasting) {
  return {bytes, symbol_hash(bytes), lasting};
}

constexpr std::size_t symbol_size(std::string_view type, std::uint64_t version,
                                  std::span<const std::string_view> names) {
  std::size_t size = varint_size(type.size()) + type.size() + varint_size(version);
  for (const std::string_view name : names) size += varint_size(name.size()) + name.size();
  return size;
}

constexpr char* write_symbol(char* to, std::string_view type, std::uint64_t version,
                             std::span<const std::string_view> names) {
  const auto write_name = [&](std::string_view name) {
    to = write_varint(to, name.size());
    for (const char character : name) *to++ = character;
  };
  write_name(type);
  to = write_varint(to, version);
  for (const std::string_view name : names) write_name(name);
  return to;
}

inline std::string pack_symbol(std::string_view type, std::uint64_t version,
                               std::span<const std::string_view> names) {
  std::string bytes(symbol_size(type, version, names), '\0');
  write_symbol(bytes.data(), type, version, names);
  return bytes;
}

inline std::string pack_member_symbol(std::string_view type, std::string_view member) {
  return pack_symbol(type, 0, {&member, 1});
}

/// Reads a symbol's parts in order. Malformed bytes give empty parts and clear `well_formed`.
class SymbolParts {
 public:
  explicit SymbolParts(std::string_view bytes)
      : at_(bytes.data()), end_(bytes.data() + bytes.size()), type_(next()), version_(number()) {}

  [[nodiscard]] std::string_view type() const { return type_; }
  [[nodiscard]] std::uint64_t version() const { return version_; }
  [[nodiscard]] bool done() const { return at_ == end_; }
  [[nodiscard]] bool well_formed() const { return well_formed_; }

  std::string_view next() {
    const std::uint64_t size = number();
    if (size > static_cast<std::uint64_t>(end_ - at_)) {
      give_up();
      return {};
    }
    return {std::exchange(at_, at_ + size), size};
  }

  std::vector<std::string_view> rest() {
    std::vector<std::string_view> names;
    while (!done()) names.push_back(next());
    return names;
  }

 private:
  std::uint64_t number() {
    std::uint64_t result = 0;
    const char* after = read_varint(at_, end_, result);
    if (after == nullptr) {
      give_up();
      return 0;
    }
    at_ = after;
    return result;
  }

  void give_up() {
    at_ = end_;
    well_formed_ = false;
  }

  const char* at_;
  const char* end_;
  bool well_formed_ = true;
  std::string_view type_;
  std::uint64_t version_;
};

/// A symbol as the `subject` of a `Step`, naming a record's children.
[[gnu::cold]] inline std::string name_symbol_field(const void* symbol, std::size_t index) {
  return name_in_path(SymbolParts(static_cast<const Symbol*>(symbol)->bytes).rest()[index]);
}

/// Numbers the distinct symbols of one walk from 0. The first few dozen cost no allocation.
class SymbolTable {
 public:
  SymbolTable() {
    // One memset of this size becomes a string instruction, which is slow to start.
#pragma GCC unroll 16
    for (std::size_t at = 0; at < slot_count; at += sizeof(Uint128))
      store_raw(&slots_[at], Uint128{0});
    first_[0].data = nullptr;
  }

  [[nodiscard]] std::size_t size() const { return size_; }

  std::string_view operator[](std::size_t id) const {
    const Entry& entry = id < inline_count ? first_[id + 1] : later_[id - inline_count];
    return {entry.data, entry.size};
  }

  /// A new symbol's number equals the table's size before the call.
  STATEKIT_INLINE std::size_t intern(const Symbol& symbol) {
    const std::size_t entry = slots_[symbol.hash % slot_count];
    if (first_[entry].data == symbol.bytes.data()) [[likely]] {
      return entry - 1;
    }
    return probe(symbol);
  }

 private:
  static constexpr std::size_t slot_count = 256;
  static constexpr std::size_t inline_count = 64;

  struct Entry {
    const char* data;
    std::size_t size;
  };

  /// Looks by address, which settles every symbol of a C++ type unless two hashes collide.
  [[gnu::noinline]] std::size_t probe(const Symbol& symbol) {
    const std::size_t home = symbol.hash % slot_count;
    std::size_t slot = home;
    for (; slots_[slot] != 0; slot = (slot + 1) % slot_count) {
      if (first_[slots_[slot]].data == symbol.bytes.data()) return slots_[slot] - 1U;
    }
    if (slot != home || !symbol.lasting || size_ >= inline_count) return search_or_add(symbol);
    return add_inline(slot, {symbol.bytes.data(), symbol.bytes.size()});
  }

  std::size_t add_inline(std::size_t slot, Entry entry) {
    first_[++size_] = entry;
    slots_[slot] = static_cast<std::uint8_t>(size_);
    return size_ - 1;
  }

  [[gnu::noinline]] std::size_t search_or_add(const Symbol& symbol) {
    const auto matches = [&](std::size_t id) { return (*this)[id] == symbol.bytes; };
    std::size_t slot = symbol.hash % slot_count;
    for (; slots_[slot] != 0; slot = (slot + 1) % slot_count) {
      if (!matches(slots_[slot] - 1U)) continue;
      if (symbol.lasting) first_[slots_[slot]].data = symbol.bytes.data();
      return slots_[slot] - 1U;
    }
    if (size_ < inline_count) return add_inline(slot, keep(symbol));
    // Past the first few the hash is seeded, so that no file can hold symbols made to collide.
    const std::uint64_t hash = hash_text(symbol.bytes, hash_seed(this));
    if (const std::size_t id = index_.find(hash, matches); id != HashIndex::absent) return id;
    later_.push_back(keep(symbol));
    index_.insert(hash, size_);
    return size_++;
  }

  Entry keep(const Symbol& symbol) {
    const std::string_view bytes =
        symbol.lasting ? symbol.bytes : chars_of(copies_.emplace_back(bytes_of(symbol.bytes)));
    return {bytes.data(), bytes.size()};
  }

  std::size_t size_ = 0;
  std::array<std::uint8_t, slot_count> slots_;  ///< Positions in `first_`; 0 in a free slot.
  std::array<Entry, 1 + inline_count> first_;   ///< Entry 0 matches nothing; unset past `size_`.
  std::vector<Entry> later_;
  std::vector<Bytes> copies_;
  HashIndex index_;
};

}  // namespace statekit::detail
