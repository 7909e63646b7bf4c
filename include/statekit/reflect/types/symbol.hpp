// symbol.hpp: a record's layout or an enum member's name, packed as a message stores it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/core/base/hash_index.hpp"
#include "statekit/core/base/varint.hpp"
#include "statekit/reflect/types/type_name.hpp"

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

/// A symbol as the `subject` of a `PathFrame`, naming a record's children.
[[gnu::cold]] inline std::string name_symbol_field(const void* symbol, std::size_t index) {
  return name_in_path(SymbolParts(static_cast<const Symbol*>(symbol)->bytes).rest()[index]);
}

}  // namespace statekit::detail
