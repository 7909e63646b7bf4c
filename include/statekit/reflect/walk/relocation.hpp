// relocation.hpp: returns an object that cannot be moved, by building another from its members.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "statekit/reflect/walk/source.hpp"
#include "statekit/reflect/walk/supported.hpp"

namespace statekit::detail {

template <class T>
concept HasLock = requires(T& mutex) { mutex.lock(); };

template <class T>
concept HasNotify = requires(T& waited) { waited.notify_all(); };

/// A mutex or a condition variable: a new one is as good as one that nobody has used.
template <class T>
concept Synchroniser = (HasLock<T> || HasNotify<T>) && !Movable<T> && InStandardLibrary<T> &&
                       !StandardAtomic<T> && is_default_constructible<T>;

template <std::size_t Index, class T>
constexpr auto& part_at(T& whole) {
  if constexpr (is_fixed_array<T>) {
    return whole[Index];
  } else {
    return *BoundMember<T, Index>::address(whole);
  }
}

template <std::size_t Index, class T>
using part_t = std::remove_reference_t<decltype(detail::part_at<Index>(std::declval<T&>()))>;

template <class T>
constexpr auto part_indices() {
  if constexpr (is_fixed_array<T>) {
    return std::make_index_sequence<std::tuple_size_v<T>>();
  } else {
    return std::make_index_sequence<member_count<T>>();
  }
}

/// An object that cannot be moved may count on its address. So it must have no `after_load`, and
/// no member, such as a raw pointer, that could have kept that.
template <class T>
constexpr bool is_relocatable() {
  if constexpr (Movable<T> || Synchroniser<T> || StandardAtomic<T>) {
    return true;
  } else if constexpr (std::is_array_v<T> || HasAfterLoad<T> ||
                       !(is_fixed_array<T> || (In<T, Category::Record> && is_plain_aggregate<T>))) {
    return false;
  } else {
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      return requires { T{detail::relocate(std::declval<part_t<Index, T>&>())...}; } &&
             ((Synchroniser<part_t<Index, T>> ||
               (Decodable<part_t<Index, T>> && is_relocatable<part_t<Index, T>>())) &&
              ...);
    }(part_indices<T>());
  }
}

template <class T>
T relocate(T& object) {
  static_assert(is_relocatable<T>(),
                "statekit: this type can be neither moved nor rebuilt from its members, so it "
                "cannot be returned; read a std::unique_ptr to it, or use load_into");
  if constexpr (Movable<T>) {
    return std::move(object);
  } else if constexpr (StandardAtomic<T>) {
    return T(object.load());
  } else if constexpr (Synchroniser<T>) {
    return T();
  } else if constexpr (is_relocatable<T>()) {
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      return T{detail::relocate(detail::part_at<Index>(object))...};
    }(part_indices<T>());
  } else {
    __builtin_unreachable();
  }
}

/// Gives what `make` made, after calling `then`.
template <class Make, class Then>
STATEKIT_INLINE std::invoke_result_t<Make&> make_then(Make&& make, Then&& then) {
  auto made = make();
  then();
  if constexpr (Movable<decltype(made)>) {
    return made;
  } else {
    return detail::relocate(made);
  }
}

}  // namespace statekit::detail
