// enum_scan.hpp: finds an enum's enumerators by having the compiler spell candidate values.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <string_view>
#include <type_traits>
#include <utility>

#include "statekit/core/base/numbers.hpp"
#include "statekit/reflect/types/type_name.hpp"

#ifdef __cpp_impl_reflection
#include <meta>
#endif

namespace statekit::detail {

template <class E>
concept HasScan = requires { describe<E>::scan; };

template <class Bound>
concept ScanBound = std::is_integral_v<Bound> || std::is_enum_v<Bound>;

/// The `Number` that is nearest to `bound`.
template <class Number, class Bound>
constexpr Number nearest(Bound bound) {
  if constexpr (std::is_enum_v<Bound>) {
    return nearest<Number>(static_cast<std::underlying_type_t<Bound>>(bound));
  } else {
    using Limits = std::numeric_limits<Number>;
    if (Integer::of(bound).template fits<Number>()) return static_cast<Number>(bound);
    return Integer::of(bound).negative ? Limits::min() : Limits::max();
  }
}

/// The first of the numbers from `lowest` to `highest`, and their count; 0 if that is too large.
template <class Number, class Lowest, class Highest>
constexpr std::pair<Number, std::size_t> run_between(Lowest lowest, Highest highest) {
  const Number first = nearest<Number>(lowest);
  const Number last = nearest<Number>(highest);
  const std::uint64_t distance = Integer::of(last).bits - Integer::of(first).bits;
  return {first, first <= last && distance < 65536 ? distance + 1 : 0};
}

template <class E, class Number = std::underlying_type_t<E>>
constexpr std::pair<Number, std::size_t> scanned_run() {
  if constexpr (HasScan<E>) {
    constexpr bool is_range = requires {
      requires ScanBound<decltype(describe<E>::scan.first)>;
      requires ScanBound<decltype(describe<E>::scan.second)>;
      requires run_between<Number>(describe<E>::scan.first, describe<E>::scan.second).second != 0;
    };
    static_assert(is_range,
                  "statekit: declare it as static constexpr std::pair scan{lowest, highest}, with "
                  "at most 65536 values from one to the other");
    if constexpr (is_range)
      return run_between<Number>(describe<E>::scan.first, describe<E>::scan.second);
  }
  return run_between<Number>(-128, 255);
}

/// The candidates: the run, then each single bit that is not in it.
template <class E, class Number = std::underlying_type_t<E>>
struct ScanRange {
  static constexpr std::uint64_t lowest = Integer::of(scanned_run<E>().first).bits;
  static constexpr std::size_t run = scanned_run<E>().second;

  static constexpr auto other_bits = [] {
    std::pair<std::array<Number, 8 * sizeof(Number)>, std::size_t> found{};
    for (std::size_t bit = 0; bit < (std::is_same_v<Number, bool> ? 1 : 8 * sizeof(Number));
         ++bit) {
      const auto number = static_cast<Number>(std::uint64_t{1} << bit);
      if (Integer::of(number).bits - lowest >= run) found.first[found.second++] = number;
    }
    return found;
  }();
  static constexpr std::size_t size = run + other_bits.second;

  static constexpr Number at(std::size_t index) {
    return index < run ? static_cast<Number>(lowest + index) : other_bits.first[index - run];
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

// `E` is deduced from a value, since nvcc spells only numbers for an enum named through an alias.
template <std::size_t First, class E, std::size_t... Index>
constexpr std::string_view spell_candidates(E /*any*/, std::index_sequence<Index...> /*unused*/) {
  return ValueList<E, enum_from_number<E>(ScanRange<E>::at(First + Index))...>::spell();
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
  /// This many at the end are read, but name no value when it is written.
  std::size_t unwritten = 0;
};

// NOLINTEND(*-invalid-enum-default-initialization)

/// Where the spelling that starts at `at` ends: at a separator or a bracket of the list's own.
constexpr const char* end_of_spelling(const char* at) {
  for (int open = 0;; ++at) {
    const char character = *at;
    if (character == '(' || character == '<' || character == '{' || character == '[') {
      ++open;
    } else if (character == ')' || character == '>' || character == '}' || character == ']') {
      if (open-- == 0) return at;
    } else if ((character == ',' || character == ';') && open == 0) {
      return at;
    }
  }
}

/// One evaluation at compile time may take only so many steps, so a long scan goes by chunks.
inline constexpr std::size_t scan_chunk = 512;

/// The compiler spells an enumerator `Scope::Name`, and any other value `(Type)number`.
template <class E, std::size_t First>
inline constexpr auto scanned_chunk = [] {
  using Range = ScanRange<E>;
  constexpr std::size_t size = Range::size - First < scan_chunk ? Range::size - First : scan_chunk;
  // Looking inside makes clang instantiate the enumerators of a class template's member enum.
  static_cast<void>(requires { E::any_name; });
  // NOLINTNEXTLINE(*-invalid-enum-default-initialization): only its type is used.
  constexpr std::string_view text = spell_candidates<First>(E{}, std::make_index_sequence<size>());
  constexpr std::string_view opening = "Values = ";
  EnumeratorList<E, size> found;
  const char* const last = text.data() + text.size();
  // g++ spells the list `Values = {a, b}`, clang with `<>`, and nvcc `E Values = a; E Values = b`.
#ifdef __NVCC__
  const bool repeats_opening = text[text.find(opening) + opening.size()] != '{';
#else
  const bool repeats_opening = false;
#endif
  const std::size_t first_at = text.find(opening) + opening.size() + (repeats_opening ? 0 : 1);
  const std::size_t gap = repeats_opening ? first_at - text.rfind(';', first_at) : 2;
  const char* at = text.data() + first_at;
  std::ptrdiff_t cast_size = 0;  // Of `(Type)`. Jumping over it saves most of the compile time.
  for (std::size_t index = 0; index < size; ++index) {
    const bool is_cast = cast_size != 0 && cast_size < last - at && *at == '(' &&
                         at[cast_size - 1] == ')' &&
                         (at[cast_size] == '-' || is_digit(at[cast_size]));
    const char* end = end_of_spelling(is_cast ? at + cast_size : at);
    if (!is_cast) {
      const std::string_view spelling(at, static_cast<std::size_t>(end - at));
      const std::string_view name = last_identifier(spelling);
      if (is_identifier_character(spelling.back()) && !is_digit(name[0]) && name != "true" &&
          name != "false") {
        found.items[found.size++] = {name, enum_from_number<E>(Range::at(First + index))};
      } else {
        cast_size = static_cast<std::ptrdiff_t>(spelling.rfind(')') + 1);
      }
    }
    if (index + 1 < size) at = end + gap;
  }
  return found;
}();

/// The first enumerator of each value among the candidates.
template <class E, std::size_t... Chunk>
constexpr auto scan_enumerators(std::index_sequence<Chunk...> /*unused*/) {
  EnumeratorList<E, (scanned_chunk<E, Chunk * scan_chunk>.size + ...)> all;
  const auto append = [&](const auto& chunk) {
    for (std::size_t at = 0; at < chunk.size; ++at) all.items[all.size++] = chunk.items[at];
  };
  (append(scanned_chunk<E, Chunk * scan_chunk>), ...);
  return all;
}

template <class E>
constexpr auto scan_enumerators() {
  return scan_enumerators<E>(
      std::make_index_sequence<(ScanRange<E>::size + scan_chunk - 1) / scan_chunk>());
}

/// With C++26 reflection, every enumerator as declared; without it, none.
template <class E>
constexpr auto declared_enumerators() {
#ifdef __cpp_impl_reflection
  // clang-format off
  return [] consteval {
    EnumeratorList<E, std::meta::enumerators_of(^^E).size()> all;
    for (const std::meta::info enumerator : std::meta::enumerators_of(^^E)) {
      all.items[all.size++] = {std::define_static_string(std::meta::identifier_of(enumerator)),
                               std::meta::extract<E>(std::meta::constant_of(enumerator))};
    }
    return all;
  }();
  // clang-format on
#else
  return EnumeratorList<E, 0>();
#endif
}

}  // namespace statekit::detail
