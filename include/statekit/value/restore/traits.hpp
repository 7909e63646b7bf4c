// traits.hpp: what restoring in place needs to know of a type.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "statekit/value/value.hpp"

namespace statekit::detail {

/// Whether `make<T>` compiles. `Enclosing` are the records being looked into.
template <class T, class... Enclosing>
constexpr bool can_make() {
  using enum Category;
  if constexpr ((std::is_same_v<T, Enclosing> || ...)) {
    return true;
  } else {
    constexpr bool has_start = [] {
      if constexpr (In<T, Record>) return is_default_constructible<T> || is_made_of_fields<T>();
      if constexpr (In<T, Adapted>) return Restorable<T>;
      return true;
    }();
    return has_start && []<class... Parts>(TypeList<Parts...>) {
      if constexpr (In<T, Record, Adapted>) {
        return (can_make<Parts, T, Enclosing...>() && ...);
      } else if constexpr (In<T, Pointer, Tuple> || is_fixed_array<T>) {
        return (can_make<Parts, Enclosing...>() && ...);
      } else {
        return ((can_make<Parts, Enclosing...>() && (Movable<Parts> || Pinned<Parts>)) && ...);
      }
    }(parts_of<T>());
  }
}

/// Whether a `T` may be more than its stored state says: have a skipped member, an identity or a
/// tensor's memory.
template <class T>
constexpr bool exceeds_its_state() {
  if constexpr (In<T, Category::Record, Category::Pointer> || holds<T, Holds::tensor>) {
    return true;
  } else if constexpr (In<T, Category::Adapted>) {
    return false;
  } else {
    return []<class... Parts>(TypeList<Parts...>) {
      return (exceeds_its_state<Parts>() || ...);
    }(parts_of<T>());
  }
}

/// Whether a copy of a `T` shares nothing with it, and restoring that runs no code but `validate`.
template <class T, class... Enclosing>
constexpr bool is_plain_data() {
  if constexpr ((std::is_same_v<T, Enclosing> || ...)) {
    return true;
  } else if constexpr (In<T, Category::Pointer> || holds<T, Holds::tensor> || HasAfterLoad<T> ||
                       !std::is_copy_constructible_v<std::remove_all_extents_t<T>>) {
    return false;
  } else {
    constexpr bool has_only_members = [] {
      if constexpr (In<T, Category::Record>) {
        return std::is_aggregate_v<T> && field_counts<T>.with_lost == field_count<T> &&
               []<std::size_t... Index>(std::index_sequence<Index...>) {
                 return (Field<T, Index>::direct && ...);
               }(FieldIndices<T>());
      }
      return true;
    }();
    return has_only_members && []<class... Parts>(TypeList<Parts...>) {
      return (is_plain_data<Parts, T, Enclosing...>() && ...);
    }(parts_of<T>());
  }
}

/// An adapted type whose tensor is filled. Unless its adapter says that this is a view,
/// `from_state` may have more to do than to keep it.
template <class T>
concept FilledThroughState = In<T, Category::Adapted> && std::is_same_v<state_t<T>, Tensor> &&
                             (!Restorable<T> || StateIsView<T>);

/// A sequence that is restored element by element. Numbers are read in bulk, into the same memory.
template <class T>
concept HasOwnElements = In<T, Category::Sequence> && !NumberArray<T> && requires(T& sequence) {
  requires std::is_same_v<decltype(*std::begin(sequence)), element_t<T>&>;
};

}  // namespace statekit::detail
