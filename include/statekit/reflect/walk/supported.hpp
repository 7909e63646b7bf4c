// supported.hpp: whether a type can be written and read, asked without a compile error.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include "statekit/reflect/types/traits.hpp"
#include "statekit/reflect/walk/source.hpp"

namespace statekit::detail {

template <class T>
concept Complete = std::is_object_v<T> && requires { sizeof(T); };

/// Whether reading can make a `T` from nothing.
template <class T>
concept Makeable = In<T, Category::Adapted> || is_default_constructible<T>;

template <class F>
concept Writable =
    (F::direct &&
     std::is_same_v<decltype(F::get(std::declval<typename F::Owner&>())), content_t<F>&>) ||
    (F::copied && !F::Place::Access::is_const) || (!F::is_member && Makeable<content_t<F>>);

template <class T>
using OwnIndices = std::make_index_sequence<field_origins<T>.field_count>;

template <class T, std::size_t... Index>
constexpr bool has_writable_fields(std::index_sequence<Index...> /*unused*/) {
  return ((OwnField<T, Index>::added || Writable<OwnField<T, Index>>) && ...);
}

/// The parts that could be unsupported. A record's added fields cannot, or they were not added.
template <class T>
constexpr auto parts_to_check() {
  if constexpr (In<T, Category::Record>) {
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      return TypeList<
          std::conditional_t<OwnField<T, Index>::added, bool, content_t<OwnField<T, Index>>>...>();
    }(OwnIndices<T>());
  } else {
    return parts_of<T>();
  }
}

/// Whether `fit` takes a `T`, given that it takes the `Parts` inside.
template <class T, class... Parts>
constexpr bool reads_around(TypeList<Parts...> /*parts*/) {
  if constexpr (In<T, Category::Record>) {
    return Concrete<T> && has_writable_fields<T>(OwnIndices<T>());
  } else if constexpr (In<T, Category::Adapted>) {
    return (std::is_move_assignable_v<T> || StandardAtomic<T>) && (Makeable<Parts> && ...) &&
           Restorable<T>;
  } else if constexpr (std::is_array_v<T>) {
    return true;
  } else {
    return !std::is_same_v<T, std::string_view> && (Makeable<Parts> && ...);
  }
}

template <class T>
constexpr bool has_category() {
  if constexpr (!Complete<T>) {
    return false;
  } else if constexpr (In<T, Category::Pointer>) {
    return has_category<pointee_t<T>>();
  } else {
    return !In<T, Category::Unsupported>;
  }
}

/// Whether `emit`, and with `Reading` also `fit`, would compile for `T` and all that is inside.
template <bool Reading, class T, class... Enclosing>
constexpr bool is_supported() {
  if constexpr ((std::is_same_v<T, Enclosing> || ...)) {
    return true;
  } else if constexpr (!has_category<T>()) {
    return false;
  } else {
    return []<class... Parts>(TypeList<Parts...> parts) {
      if constexpr (!(is_supported<Reading, Parts, T, Enclosing...>() && ...) ||
                    (Reading && !reads_around<T>(TypeList<Parts...>()))) {
        return false;
      } else if constexpr (In<T, Category::Variant>) {
        return all_distinct(std::array<std::string_view, sizeof...(Parts)>{label_of<Parts>...});
      } else {
        return !In<T, Category::Pointer> || !std::is_same_v<decltype(parts), TypeList<>>;
      }
    }(parts_to_check<T>());
  }
}

template <class T>
concept Encodable = is_supported<false, T>();

template <class T>
concept Decodable = Encodable<T> && is_supported<true, T>() && Makeable<T>;

/// A field that was `Asked` for, through `bases`, may be one that only `load_into` can read.
template <class F, bool Asked>
struct CanBeAdded : std::bool_constant<is_supported<!Asked, content_t<F>>() && Writable<F>> {};

}  // namespace statekit::detail
