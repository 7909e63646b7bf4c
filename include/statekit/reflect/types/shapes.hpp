// shapes.hpp: tells the types of other libraries by their members, without their headers.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <iterator>
#include <string_view>
#include <type_traits>
#include <utility>

#include "statekit/reflect/types/type_name.hpp"

namespace statekit::detail {

/// The outermost namespace of a type; empty for the global one.
template <class T>
constexpr std::string_view library_of() {
  const std::string_view name = spelling_of<T>().substr(0, spelling_of<T>().find('<'));
  if (name.starts_with("__gnu_")) return "std";
  return name.substr(0, name.find("::") == std::string_view::npos ? 0 : name.find("::"));
}

/// It is the standard's own class, and none that derives from that and may hold more.
template <class T>
concept InStandardLibrary = library_of<T>() == "std";

template <class T>
concept StandardAtomic = requires(T& atomic) {
  T::is_always_lock_free;
  atomic.store(atomic.load());
} && !std::is_copy_constructible_v<T> && InStandardLibrary<T>;

/// A template that takes its allocator as an argument, as the standard's containers do.
template <class T>
inline constexpr bool takes_its_allocator = false;

template <template <class...> class Template, class... Arguments>
  requires requires(Template<Arguments...>& container) {
    typename Template<Arguments...>::allocator_type;
    container.begin();
  }
inline constexpr bool takes_its_allocator<Template<Arguments...>> =
    (std::is_same_v<Arguments, typename Template<Arguments...>::allocator_type> || ...);

/// A template's first argument, and the count that may follow it.
template <class T>
struct LeadingArguments {};

template <template <class...> class Template, class First, class... Rest>
struct LeadingArguments<Template<First, Rest...>> {
  using Element = First;
  static constexpr std::size_t count = 0;
};

template <template <class, std::size_t, class...> class Template, class First, std::size_t Count,
          class... Rest>
struct LeadingArguments<Template<First, Count, Rest...>> {
  using Element = First;
  static constexpr std::size_t count = Count;
};

template <class Member, class Class>
Class* declarer_of(Member Class::* member);

/// The container that `T` derives from, or else `T`.
template <class T>
using core_container_t = std::remove_pointer_t<decltype(detail::declarer_of(&T::size))>;

/// Whether a contiguous container is no larger than its count, two more words or its own elements.
template <class T>
constexpr bool has_no_spare_room() {
  constexpr std::size_t word = sizeof(void*);
  const std::size_t elements = LeadingArguments<T>::count * sizeof(typename T::value_type);
  return sizeof(T) < std::max(word, alignof(T)) + std::max(2 * word, elements) + alignof(T);
}

/// Whether nothing suggests that `T` derives from or wraps a container, and has more members.
/// C++20 cannot list them, so this goes by who wrote its parts, and by its size.
template <class T>
constexpr bool holds_only_elements() {
  using Core = core_container_t<T>;
  if (library_of<Core>() != library_of<T>()) return false;
  // An inherited `swap` would leave out what the derived class adds.
  if (sizeof(T) != sizeof(Core) && !requires(void (T::*swap)(T&)) { swap = &T::swap; })
    return false;
  if constexpr (std::is_pointer_v<typename T::iterator>) {
    return has_no_spare_room<T>();
  } else {
    return library_of<typename T::iterator>() == library_of<T>();
  }
}

template <class T>
concept SequenceShaped = requires(T& sequence, typename T::value_type&& element) {
  requires std::same_as<typename LeadingArguments<T>::Element, typename T::value_type>;
  sequence.push_back(std::move(element));
  sequence.emplace_back(std::move(element));
  sequence.resize(sequence.size());
};

template <class T>
concept KeyedShaped =
    requires(T& keyed, typename T::value_type&& element, const typename T::key_type& key) {
      requires std::same_as<typename LeadingArguments<T>::Element, typename T::key_type>;
      keyed.insert(keyed.end(), std::move(element));
      keyed.find(key);
    };

/// Another library's container: a template over its elements with the standard's whole interface.
template <class T>
concept ContainerShaped =
    requires { typename T::allocator_type; } && !takes_its_allocator<T> &&
    !std::is_aggregate_v<T> && requires(T& container, typename T::iterator at) {
      typename core_container_t<T>;
      T();
      T(at, at);
      container.get_allocator();
      container.max_size();
      container.clear();
      container.erase(container.begin(), container.end());
    } && (SequenceShaped<T> || KeyedShaped<T>) && holds_only_elements<T>();

template <class T>
inline constexpr bool is_container = takes_its_allocator<T> || ContainerShaped<T>;

/// A class that is stored as a container, although it is larger than the one that it is built on.
template <class T>
concept ContainerWithMore =
    takes_its_allocator<T> && !InStandardLibrary<T> &&
    ((sizeof(T) > sizeof(core_container_t<T>) &&
      library_of<core_container_t<T>>() != library_of<T>()) ||
     (std::contiguous_iterator<typename T::iterator> && InStandardLibrary<typename T::iterator> &&
      !requires { typename T::key_type; } &&
      sizeof(T) > 3 * sizeof(void*) + (std::is_empty_v<typename T::allocator_type>
                                           ? 0
                                           : sizeof(typename T::allocator_type))));

}  // namespace statekit::detail
