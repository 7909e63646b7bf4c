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

/// Numbers the distinct symbols of one walk from 0. The first few cost no allocation.
class SymbolTable {
 public:
  [[nodiscard]] std::size_t size() const { return size_; }

  std::string_view operator[](std::size_t id) const {
    const Entry& entry = id < inline_count ? first_[id] : later_[id - inline_count];
    return {entry.data, entry.size};
  }

  /// A new symbol's number equals the table's size before the call.
  std::size_t intern(const Symbol& symbol) {
    const std::size_t slot = symbol.hash % recent_count;
    const bool taken = (taken_ >> slot & 1U) != 0;
    if (taken && recent_[slot].data == symbol.bytes.data()) [[likely]] {
      return recent_[slot].id;
    }
    // Equal symbols share a slot, so a free slot proves this one new.
    if (!taken && size_ < inline_count && symbol.lasting) {
      first_[size_] = {symbol.bytes.data(), symbol.bytes.size()};
      remember(slot, first_[size_].data, size_);
      return size_++;
    }
    return search_or_add(symbol, slot);
  }

 private:
  static constexpr std::size_t recent_count = 64;
  static constexpr std::size_t inline_count = 24;

  struct Entry {
    const char* data;
    std::size_t size;
  };
  struct Recent {
    const char* data;
    std::size_t id;
  };

  void remember(std::size_t slot, const char* data, std::size_t id) {
    recent_[slot] = {data, id};
    taken_ |= std::uint64_t{1} << slot;
  }

  [[gnu::noinline]] std::size_t search_or_add(const Symbol& symbol, std::size_t slot) {
    const auto matches = [&](std::size_t id) { return (*this)[id] == symbol.bytes; };
    const auto hash = [&] { return hash_text(symbol.bytes, hash_seed(this)); };
    const std::size_t inline_size = size_ < inline_count ? size_ : inline_count;
    std::size_t id = 0;
    while (id < inline_size && !matches(id)) ++id;
    if (id == inline_size) id = index_.empty() ? HashIndex::absent : index_.find(hash(), matches);
    if (id == HashIndex::absent) {
      Entry entry{symbol.bytes.data(), symbol.bytes.size()};
      if (!symbol.lasting) {
        entry.data = chars_of(copies_.emplace_back(bytes_of(symbol.bytes))).data();
      }
      if (size_ < inline_count) {
        first_[size_] = entry;
      } else {
        later_.push_back(entry);
        index_.insert(hash(), size_);
      }
      id = size_++;
    }
    remember(slot, symbol.lasting ? symbol.bytes.data() : nullptr, id);
    return id;
  }

  // The two arrays are left uninitialised: `taken_` and `size_` say which entries are live.
  std::uint64_t taken_ = 0;
  std::size_t size_ = 0;
  std::array<Recent, recent_count> recent_;
  std::array<Entry, inline_count> first_;
  std::vector<Entry> later_;
  std::vector<Bytes> copies_;
  HashIndex index_;
};

}  // namespace statekit::detail
