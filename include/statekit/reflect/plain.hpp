// plain.hpp: records whose depth is known from their type, so that writing them needs no `Step`.
#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "statekit/core/trail.hpp"
#include "statekit/reflect/traits.hpp"

namespace statekit::detail {

inline constexpr std::size_t not_plain = ~std::size_t{0};

template <class... Fields>
constexpr std::size_t plain_height_around();

/// The levels in a scalar, a text, an enum, an array of numbers or a record of those.
template <class T>
constexpr std::size_t plain_height() {
  using enum Category;
  if constexpr (In<T, Bool, Integer, Float, Complex, Text, Blob, Enum>) {
    return 0;
  } else if constexpr (In<T, Sequence>) {
    return NumberArray<T> ? 1 : not_plain;
  } else if constexpr (In<T, Record> && !std::is_polymorphic_v<T>) {
    return []<class... Fields>(TypeList<Fields...>) {
      return plain_height_around<Fields...>();
    }(parts_of<T>());
  } else if constexpr (requires { extension<T>::plain_height; }) {
    return extension<T>::plain_height;
  } else {
    return not_plain;
  }
}

template <class... Fields>
constexpr std::size_t plain_height_around() {
  const std::size_t highest = std::max({std::size_t{0}, plain_height<Fields>()...});
  return highest == not_plain ? not_plain : highest + 1;
}

/// Puts `field` into the path of an error that was thrown inside a record that took no step.
[[gnu::cold, gnu::noinline]] inline void add_missing_step(Error& error, const Trail& trail,
                                                          std::string_view field) {
  ErrorDetails details = error.details();
  const std::string outer = trail.path();
  std::string_view inner = details.path;
  if (inner.starts_with(outer)) inner.remove_prefix(outer.size());
  const bool needs_dot = !inner.empty() && inner[0] != '.' && inner[0] != '[';
  details.path = trail.path(concat(name_in_path(field), needs_dot ? "." : "", inner));
  error.amend(std::move(details));
}

}  // namespace statekit::detail
