// fast_path.hpp: records that hold no identity and whose depth is known from their type.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <type_traits>
#include <utility>

#include "statekit/reflect/types/traits.hpp"

namespace statekit::detail {

inline constexpr std::size_t no_fixed_depth = ~std::size_t{0};

/// The levels in a number, a bool, a text, an enum, an array of numbers or a record of those.
template <class T>
constexpr std::size_t fixed_depth() {
  using enum Category;
  if constexpr (In<T, Bool, Integer, Float, Text, Enum>) {
    return 0;
  } else if constexpr (In<T, Sequence>) {
    return NumberArray<T> ? 1 : no_fixed_depth;
  } else if constexpr (In<T, Record> && !std::is_polymorphic_v<T>) {
    return []<class... Fields>(TypeList<Fields...>) {
      const std::size_t highest = std::max({std::size_t{0}, fixed_depth<Fields>()...});
      return highest == no_fixed_depth ? no_fixed_depth : highest + 1;
    }(parts_of<T>());
  } else if constexpr (DeclaresDepth<T>) {
    return extension<T>::fixed_depth;
  } else {
    return no_fixed_depth;
  }
}

template <class T>
concept FastPathRecord = In<T, Category::Record> && fixed_depth<T>() != no_fixed_depth;

template <class T, std::size_t Index>
concept AssignableField =
    Field<T, Index>::direct &&
    std::is_same_v<decltype(Field<T, Index>::get(std::declval<T&>())), field_t<T, Index>&>;

/// Whether reading a plain type only assigns members, with no setter or hook to run. If so, a
/// reading that is given up midway can start again.
template <class T>
constexpr bool is_read_by_assignment() {
  if constexpr (Hooked<T>) {
    return false;
  } else if constexpr (In<T, Category::Record>) {
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      return ((AssignableField<T, Index> && is_read_by_assignment<field_t<T, Index>>()) && ...);
    }(FieldIndices<T>());
  } else {
    return !In<T, Category::Text> || std::is_same_v<T, std::string>;
  }
}

}  // namespace statekit::detail
