// enum_scan.hpp: finds an enum's enumerators by having the compiler spell candidate values.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "statekit/reflect/types/type_name.hpp"

namespace statekit::detail {

/// The candidates: those of -128 to 255 that `Number` holds, then each higher single bit.
template <class Number>
struct ScanRange {
  static constexpr bool is_bool = std::is_same_v<Number, bool>;
  static constexpr int lowest = std::is_signed_v<Number> ? -128 : 0;
  static constexpr std::size_t run =
      is_bool ? 2 : (sizeof(Number) > 1 && std::is_signed_v<Number> ? 384 : 256);
  static constexpr std::size_t size = run + 8 * (sizeof(Number) - 1);

  static constexpr Number at(std::size_t index) {
    return index < run ? static_cast<Number>(lowest + static_cast<int>(index))
                       : static_cast<Number>(std::uint64_t{1} << (index - run + 8));
  }
};

/// A cast would do, but clang refuses one that leaves an unscoped enum's range.
template <class E>
constexpr E enum_from_number(std::underlying_type_t<E> number) {
  return __builtin_bit_cast(E, number);
}

// `E` is named too, because GCC takes equal values of two unnamed-scope enums for one argument.
// It is a class because clang casts a function's pack anew, and refuses values out of range.
template <class E, auto... Values>
struct ValueList {
  static constexpr auto spell() {
    return std::string_view(__PRETTY_FUNCTION__, sizeof(__PRETTY_FUNCTION__) - 1);
  }
};

template <class E, std::size_t... Index>
constexpr std::string_view spell_candidates(std::index_sequence<Index...> /*unused*/) {
  using Range = ScanRange<std::underlying_type_t<E>>;
  return ValueList<E, enum_from_number<E>(Range::at(Index))...>::spell();
}

// NOLINTBEGIN(*-invalid-enum-default-initialization): items past `size` are never read.
template <class E>
struct Enumerator {
  std::string_view name;
  E value{};
};

template <class E, std::size_t Capacity>
struct EnumeratorList {
  std::array<Enumerator<E>, Capacity> items{};
  std::size_t size = 0;
};

// NOLINTEND(*-invalid-enum-default-initialization)

/// Where the spelling that starts at `at` ends: at a comma or a closing bracket of the list's own.
constexpr const char* end_of_spelling(const char* at) {
  for (int open = 0;; ++at) {
    const char character = *at;
    if (character == '(' || character == '<' || character == '{') {
      ++open;
    } else if (character == ')' || character == '>' || character == '}') {
      if (open-- == 0) return at;
    } else if (character == ',' && open == 0) {
      return at;
    }
  }
}

/// The compiler spells an enumerator `Scope::Name`, and any other value `(Type)number`.
template <class E>
constexpr auto scan_enumerators() {
  using Range = ScanRange<std::underlying_type_t<E>>;
  // Looking inside makes clang instantiate the enumerators of a class template's member enum.
  static_cast<void>(requires { E::any_name; });
  constexpr std::string_view text = spell_candidates<E>(std::make_index_sequence<Range::size>());
  constexpr std::string_view opening = "Values = ";
  EnumeratorList<E, Range::size> found;
  const char* const last = text.data() + text.size();
  const char* at = text.data() + text.find(opening) + opening.size() + 1;
  std::ptrdiff_t cast_size = 0;  // Of `(Type)`. Jumping over it saves most of the compile time.
  for (std::size_t index = 0; index < Range::size; ++index) {
    const bool is_cast = cast_size != 0 && cast_size < last - at && *at == '(' &&
                         at[cast_size - 1] == ')' &&
                         (at[cast_size] == '-' || is_digit(at[cast_size]));
    const char* end = end_of_spelling(is_cast ? at + cast_size : at);
    if (!is_cast) {
      const std::string_view spelling(at, static_cast<std::size_t>(end - at));
      const std::string_view name = last_identifier(spelling);
      if (is_identifier_character(spelling.back()) && !is_digit(name[0]) && name != "true" &&
          name != "false") {
        found.items[found.size++] = {name, enum_from_number<E>(Range::at(index))};
      } else {
        cast_size = static_cast<std::ptrdiff_t>(spelling.rfind(')') + 1);
      }
    }
    at = end + 2;
  }
  return found;
}

}  // namespace statekit::detail
