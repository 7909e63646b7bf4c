// enum.hpp: enums to and from text, with no declarations needed.
#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>

#include "statekit/reflect/types/enum_tables.hpp"

namespace statekit {

/// The enumerator's name; empty if it has none.
template <detail::Enumeration E>
constexpr std::string_view enum_name(E value) {
  const std::size_t index = detail::member_index(value);
  return index < detail::enum_members<E>.size() ? detail::enum_members<E>[index].name : "";
}

/// A flag set's own name, else its flags as `Read|Write`; empty for no flags or an unnamed bit.
template <detail::FlagSet E>
constexpr std::string enum_name(E value) {
  std::string text;
  if (const std::size_t index = detail::member_index(value);
      index < detail::enum_members<E>.size()) {
    text.append(detail::enum_members<E>[index].name);
  } else if (detail::has_name(value)) {
    detail::for_each_flag<E>(detail::number_of(value), [&](std::string_view name) {
      text.append(text.empty() ? "" : "|").append(name);
    });
  }
  return text;
}

/// The enumerator with this name, alias or former name.
template <detail::Enumeration E>
constexpr std::optional<E> enum_cast(std::string_view text) {
  constexpr const auto& spellings = detail::enum_spellings<E>;
  if constexpr (detail::FlagSet<E>) {
    std::uint64_t bits = 0;
    for (std::size_t begin = 0; !text.empty() && begin <= text.size();) {
      std::size_t end = begin;
      while (end < text.size() && text[end] != '|') ++end;
      const std::size_t flag = detail::find_spelling<E>(text.substr(begin, end - begin));
      if (flag == spellings.size()) return std::nullopt;
      bits |= detail::bits_of(spellings[flag].value);
      begin = end + 1;
    }
    return detail::enum_from_number<E>(static_cast<std::underlying_type_t<E>>(bits));
  } else {
    const std::size_t index = detail::find_spelling<E>(text);
    return index < spellings.size() ? std::optional<E>(spellings[index].value) : std::nullopt;
  }
}

/// The enumerator, or the set of flags, with this value.
template <detail::Enumeration E, std::integral Number>
constexpr std::optional<E> enum_cast(Number number) {
  using Underlying = std::underlying_type_t<E>;
  if (!detail::Integer::of(number).template fits<Underlying>()) return std::nullopt;
  if (!detail::is_named_number<E>(static_cast<Underlying>(number))) return std::nullopt;
  return detail::enum_from_number<E>(static_cast<Underlying>(number));
}

/// Each value once, rising.
template <detail::Enumeration E>
constexpr auto enum_values() {
  // NOLINTNEXTLINE(*-invalid-enum-default-initialization): each is replaced.
  std::array<E, detail::enum_members<E>.size()> values{};
  for (std::size_t at = 0; at < values.size(); ++at) values[at] = detail::enum_members<E>[at].value;
  return values;
}

/// The names of `enum_values`, in the same order.
template <detail::Enumeration E>
constexpr auto enum_names() {
  std::array<std::string_view, detail::enum_members<E>.size()> names{};
  for (std::size_t at = 0; at < names.size(); ++at) names[at] = detail::enum_members<E>[at].name;
  return names;
}

}  // namespace statekit
