// enum_tables.hpp: an enum's spellings and members, as constant tables.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "statekit/core/base/numbers.hpp"
#include "statekit/reflect/describe.hpp"
#include "statekit/reflect/types/enum_scan.hpp"
#include "statekit/reflect/types/symbol.hpp"

#ifdef __NVCC__
#pragma nv_diagnostic push
#pragma nv_diag_suppress 186  // The loops over an enum with no names compare with zero.
#endif

namespace statekit::detail {

template <class E>
concept Enumeration = std::is_enum_v<E>;

template <class E>
concept FlagSet = Enumeration<E> && requires { requires describe<E>::flags; };

template <class E>
constexpr auto number_of(E value) {
  if constexpr (std::is_same_v<std::underlying_type_t<E>, bool>) {
    return static_cast<bool>(value);  // clang cannot bit-cast it at compile time.
  } else {
    return __builtin_bit_cast(std::underlying_type_t<E>, value);
  }
}

template <class E>
constexpr std::uint64_t bits_of(E value) {
  return Integer::of(detail::number_of(value)).bits;
}

template <class E>
[[deprecated(
    "statekit: no name is found in this enum, so its values cannot be stored; give describe<E> a "
    "scan, enumerators, or as_integer = true")]] constexpr void
has_no_names() {}

template <class E>
concept NeedsNoNames =
    requires { describe<E>::enumerators; } || requires { requires describe<E>::as_integer; };

/// Adds the enumerators that only C++26 finds. A value that had a spelling keeps it, as does a set
/// of flags that all had one, so that the bytes are those of C++20.
template <class E, class List, class Declared>
constexpr void add_declared(List& all, const Declared& declared) {
  const std::size_t known = all.size;
  for (const bool unwritten : {false, true}) {
    for (const Enumerator<E>& entry : declared.items) {
      const std::uint64_t bits = detail::bits_of(entry.value);
      std::uint64_t covered = 0;
      bool is_taken = false;
      for (std::size_t at = 0; at < known && !is_taken; ++at) {
        is_taken = same_text(all.items[at].name, entry.name);
        if ((detail::bits_of(all.items[at].value) & ~bits) == 0)
          covered |= detail::bits_of(all.items[at].value);
      }
      if (is_taken || unwritten != (FlagSet<E> && covered == bits)) continue;
      all.items[all.size++] = entry;
      all.unwritten += unwritten ? 1 : 0;
    }
  }
}

template <class E, class Action>
constexpr void for_each_enumerator([[maybe_unused]] Action action) {
  if constexpr (requires { describe<E>::enumerators; })
    detail::for_each_listed(describe<E>::enumerators, action);
}

/// Every spelling: the scanned ones, the described ones, former names, and then the other declared
/// ones. The first spelling of a value is its name.
template <class E>
constexpr auto gather_spellings() {
  constexpr auto scanned = scan_enumerators<E>();
  constexpr std::size_t described_count = [] {
    std::size_t count = 0;
    detail::for_each_enumerator<E>(
        [&](const auto& entry) { count += 1 + entry.names.former_count; });
    return count;
  }();
  constexpr auto declared = declared_enumerators<E>();
  if constexpr (scanned.size + declared.size == 0 && !NeedsNoNames<E>) has_no_names<E>();
  EnumeratorList<E, scanned.size + described_count + declared.size> all;
  for (; all.size < scanned.size; ++all.size) all.items[all.size] = scanned.items[all.size];
  const auto add = [&](std::string_view name, E value) {
    for (std::size_t index = 0; index < all.size; ++index) {
      if (all.items[index].name != name) continue;
      if (detail::number_of(all.items[index].value) == detail::number_of(value)) return;
      throw std::logic_error("statekit: two values of this enum are described with one name");
    }
    all.items[all.size++] = {name, value};
  };
  detail::for_each_enumerator<E>([&](const auto& entry) { add(entry.names.current, entry.value); });
  detail::for_each_enumerator<E>([&](const auto& entry) {
    for (std::size_t index = 0; index < entry.names.former_count; ++index) {
      add(entry.names.former[index], entry.value);
    }
  });
  if constexpr (declared.size != 0) add_declared<E>(all, declared);
  return all;
}

// A lambda here stops nvcc with an internal error.
template <class E>
inline constexpr auto gathered_spellings = gather_spellings<E>();

template <class E>
constexpr std::size_t member_symbol_size(std::string_view name) {
  return symbol_size(type_name<E>, 0, {&name, 1});
}

/// One symbol for each spelling, back to back. The tables below point into it.
template <class E>
inline constexpr auto enum_text = [] {
  constexpr const auto& all = gathered_spellings<E>;
  constexpr std::size_t size = [&] {
    std::size_t total = 0;
    for (std::size_t at = 0; at < all.size; ++at)
      total += member_symbol_size<E>(all.items[at].name);
    return total;
  }();
  FixedText<size> text;
  char* to = text.characters.data();
  for (std::size_t at = 0; at < all.size; ++at) {
    to = write_symbol(to, type_name<E>, 0, {&all.items[at].name, 1});
  }
  return text;
}();

// NOLINTBEGIN(*-invalid-enum-default-initialization): the tables are filled before use.
template <class E>
struct Spelling {
  std::string_view name;
  E value{};
  Symbol symbol;
};

template <class E>
inline constexpr auto enum_spellings = [] {
  std::array<Spelling<E>, gathered_spellings<E>.size> spellings{};
  std::string_view text = enum_text<E>.view();
  for (std::size_t at = 0; at < spellings.size(); ++at) {
    const Enumerator<E>& entry = gathered_spellings<E>.items[at];
    const std::string_view symbol = text.substr(0, member_symbol_size<E>(entry.name));
    text.remove_prefix(symbol.size());
    spellings[at] = {symbol.substr(symbol.size() - entry.name.size()), entry.value,
                     make_symbol(symbol, true)};
  }
  return spellings;
}();

/// The first spelling of each value, by rising value.
template <class E>
inline constexpr auto enum_members = [] {
  constexpr auto sorted = [] {
    std::pair<std::array<Spelling<E>, enum_spellings<E>.size()>, std::size_t> result{};
    auto& [members, size] = result;
    for (std::size_t index = 0; index + gathered_spellings<E>.unwritten < members.size(); ++index) {
      const Spelling<E>& spelling = enum_spellings<E>[index];
      std::size_t at = size;
      while (at > 0 && detail::number_of(members[at - 1].value) > detail::number_of(spelling.value))
        --at;
      if (at > 0 && detail::number_of(members[at - 1].value) == detail::number_of(spelling.value))
        continue;
      for (std::size_t moved = size++; moved > at; --moved) members[moved] = members[moved - 1];
      members[at] = spelling;
    }
    return result;
  }();
  std::array<Spelling<E>, sorted.second> members{};
  for (std::size_t at = 0; at < members.size(); ++at) members[at] = sorted.first[at];
  return members;
}();

// NOLINTEND(*-invalid-enum-default-initialization)

/// The number's position in `enum_members`, or their count if it has no name. It takes a number
/// because an enum with no declared underlying type cannot hold each one.
template <class E>
constexpr std::size_t index_of_number(std::underlying_type_t<E> number) {
  constexpr const auto& members = enum_members<E>;
  if constexpr (members.empty()) {
    return 0;
  } else if constexpr (detail::bits_of(members.back().value) - detail::bits_of(members[0].value) <
                       members.size()) {
    constexpr std::uint64_t lowest = detail::bits_of(members[0].value);
    const std::uint64_t index = Integer::of(number).bits - lowest;
    return index < members.size() ? index : members.size();
  } else {
    std::size_t low = 0;
    for (std::size_t span = members.size(); span > 1; span -= span / 2) {
      if (detail::number_of(members[low + span / 2].value) <= number) low += span / 2;
    }
    return detail::number_of(members[low].value) == number ? low : members.size();
  }
}

template <class E>
[[gnu::always_inline]] constexpr std::size_t member_index(E value) {
  return index_of_number<E>(detail::number_of(value));
}

/// Looks at four characters and the length; `name` is not empty.
constexpr std::size_t spelling_hash(std::string_view name) {
  const auto at = [&](std::size_t index) -> std::uint64_t {
    return static_cast<unsigned char>(name[index]);
  };
  const std::size_t last = name.size() - 1;
  const std::uint64_t sample =
      at(0) | at(last / 2) << 8U | at(last - last / 4) << 16U | at(last) << 24U | last << 32U;
  return sample * golden_ratio >> 48U;
}

/// Open addressing: a position in `enum_spellings` plus one, or 0.
template <class E>
inline constexpr auto spelling_table = [] {
  std::array<std::uint16_t, std::bit_ceil(4 * enum_spellings<E>.size() + 1)> table{};
  for (std::size_t index = 0; index < enum_spellings<E>.size(); ++index) {
    std::size_t at = spelling_hash(enum_spellings<E>[index].name);
    while (table[at % table.size()] != 0) ++at;
    table[at % table.size()] = static_cast<std::uint16_t>(index + 1);
  }
  return table;
}();

/// The position in `enum_spellings` of the first candidate for `name` that `matches`, or their
/// count.
template <class E, class Matches>
[[gnu::always_inline]] constexpr std::size_t find_spelling(std::string_view name, Matches matches) {
  constexpr const auto& table = spelling_table<E>;
  if constexpr (!enum_spellings<E>.empty()) {
    if (name.empty()) return enum_spellings<E>.size();
    for (std::size_t at = spelling_hash(name); table[at % table.size()] != 0; ++at) {
      const std::size_t index = table[at % table.size()] - 1U;
      if (matches(enum_spellings<E>[index])) return index;
    }
  }
  return enum_spellings<E>.size();
}

template <class E>
constexpr std::size_t find_spelling(std::string_view name) {
  return find_spelling<E>(name, [&](const Spelling<E>& own) { return same_text(own.name, name); });
}

/// Calls `action` with the name of each flag in `number`; false if some bit has none.
template <class E, class Action>
constexpr bool for_each_flag(std::underlying_type_t<E> number, Action action) {
  const std::uint64_t all = Integer::of(number).bits;
  std::uint64_t left = all;
  for (const Spelling<E>& member : enum_members<E>) {
    const std::uint64_t bits = detail::bits_of(member.value);
    if ((bits & ~all) != 0 || (bits & left) == 0) continue;
    action(member.name);
    left &= ~bits;
  }
  return left == 0;
}

template <class E>
constexpr bool is_named_number(std::underlying_type_t<E> number) {
  if (index_of_number<E>(number) < enum_members<E>.size()) return true;
  return FlagSet<E> && for_each_flag<E>(number, [](std::string_view /*name*/) {});
}

template <class E>
constexpr bool has_name(E value) {
  return is_named_number<E>(detail::number_of(value));
}

}  // namespace statekit::detail

#ifdef __NVCC__
#pragma nv_diagnostic pop
#endif
