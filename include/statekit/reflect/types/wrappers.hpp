// wrappers.hpp: the two records that are put around a value only where it would be ambiguous.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <variant>

#include "statekit/reflect/types/traits.hpp"

namespace statekit::detail {

/// Around the content of a full optional or pointer, when that content alone would read as empty.
template <class T>
struct Present {
  T value;
};

/// Around a variant's content, when another alternative is written as the same kind.
template <class T>
struct Alternative {
  std::string type;
  T value;
};

inline constexpr std::string_view present_name = "statekit.Present";
inline constexpr std::string_view alternative_name = "statekit.Alternative";

/// Whether `value` is written as None, or as a `Present`.
template <class T>
bool reads_as_empty(const T& value) {
  using enum Category;
  if constexpr (!Nullable<T>) {
    return false;
  } else if constexpr (In<T, Optional, Pointer>) {
    return !value || detail::reads_as_empty(*value);
  } else if constexpr (In<T, Variant>) {
    return !value.valueless_by_exception() &&
           std::visit([](const auto& content) { return detail::reads_as_empty(content); }, value);
  } else if constexpr (In<T, Adapted>) {
    return detail::reads_as_empty(adapt<T>::get_state(value));
  } else if constexpr (In<T, Extension>) {
    return extension<T>::reads_as_empty(value);
  } else {
    return true;
  }
}

/// Whether `T` is written as a record or an enum member of this name.
template <class T>
constexpr bool is_written_as(Kind kind, std::string_view name) {
  if constexpr (In<T, Category::Record, Category::Enum>) {
    return includes(kinds_of<T>(), kind) && answers_to<T>(name);
  } else if constexpr (Transparent<T>) {
    return [&]<class... Parts>(TypeList<Parts...>) {
      return (is_written_as<Parts>(kind, name) || ...);
    }(parts_of<T>());
  } else {
    return includes(kinds_of<T>(), kind);
  }
}

/// The kinds that both types can be written as, with no name to tell which it was.
template <class T, class Other>
constexpr KindSet confusable_kinds() {
  constexpr KindSet common = kinds_of<T>() & kinds_of<Other>();
  if constexpr (In<T, Category::Record, Category::Enum>) {
    constexpr Kind kind = In<T, Category::Enum> ? Kind::Enum : Kind::Record;
    return is_written_as<Other>(kind, type_name<T>) ? common : 0;
  } else if constexpr (Transparent<T>) {
    return []<class... Parts>(TypeList<Parts...>) {
      return ((common & kind_set(Kind::None)) | ... | confusable_kinds<Parts, Other>());
    }(parts_of<T>());
  } else {
    return common;
  }
}

template <class Variant>
struct Alternatives;

/// Whether `T` may be written as an `Alternative`, which a variant around it would take for its
/// own.
template <class T>
constexpr bool may_be_alternative() {
  if constexpr (!Transparent<T>) {
    return false;
  } else {
    return []<class... Parts>(TypeList<Parts...>) {
      if constexpr (In<T, Category::Variant>) {
        return ((Alternatives<T>::template ambiguous_kinds<Parts> != 0) || ...);
      } else {
        return (may_be_alternative<Parts>() || ...);
      }
    }(parts_of<T>());
  }
}

template <class... Types>
struct Alternatives<std::variant<Types...>> {
  static constexpr std::array<std::string_view, sizeof...(Types)> labels{label_of<Types>...};
  static_assert(all_distinct(labels),
                "statekit: two alternatives of this variant would be stored alike; give one a "
                "statekit::describe<T>::name, or wrap it in a struct");

  /// The kinds for which alternative `T` needs an `Alternative` around it.
  template <class T>
  static constexpr KindSet ambiguous_kinds =
      ((may_be_alternative<T>() ? kind_set(Kind::Record) : 0U) | ... |
       (std::is_same_v<T, Types> ? 0U : confusable_kinds<T, Types>()));
};

}  // namespace statekit::detail

template <class T>
struct statekit::describe<statekit::detail::Present<T>> {
  static constexpr std::string_view name = detail::present_name;
};

template <class T>
struct statekit::describe<statekit::detail::Alternative<T>> {
  static constexpr std::string_view name = detail::alternative_name;
};
