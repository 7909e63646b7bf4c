// known_bases.hpp: the bases whose fields a class has.
//
// The answer decides the stored bytes, so it uses only what every compiler can tell, and nothing
// that depends on which templates a file happens to have instantiated.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include "statekit/reflect/types/noted_classes.hpp"
#include "statekit/reflect/types/own_fields.hpp"

namespace statekit::detail {

template <bool Kept, class T>
using ListIf = std::conditional_t<Kept, TypeList<T>, TypeList<>>;

template <class T, class List>
inline constexpr bool is_among = false;
template <class T, class... Types>
inline constexpr bool is_among<T, TypeList<Types...>> = (std::is_same_v<T, Types> || ...);

template <class Done, class... Lists>
struct Joined {
  using type = Done;
};
template <class Done, class... Lists>
struct Joined<Done, TypeList<>, Lists...> : Joined<Done, Lists...> {};
template <class... Done, class Next, class... Rest, class... Lists>
struct Joined<TypeList<Done...>, TypeList<Next, Rest...>, Lists...>
    : Joined<std::conditional_t<is_among<Next, TypeList<Done...>>, TypeList<Done...>,
                                TypeList<Done..., Next>>,
             TypeList<Rest...>, Lists...> {};

/// The types of all the lists, each once, in the order of first mention.
template <class... Lists>
using Union = typename Joined<TypeList<>, Lists...>::type;

/// Whether a `T` has one `Base` in it, and anyone may reach that.
template <class T, class Base>
concept HasOne = std::is_base_of_v<Base, T> && std::is_convertible_v<T*, Base*>;

/// As `HasOne`, and the base may be private.
template <class T, class Base, class Pointer = Base*>
concept HasOnce = std::is_base_of_v<Base, T> && requires(T* object) { Pointer(object); };

/// Whether the state of `Base`, if it has any, is fields: it is no container, and is not adapted.
template <class Base>
concept MadeOfFields = WellDescribed<Base> && In<Base, Category::Record, Category::Unsupported>;

template <class T>
concept HasEveryBase = std::is_same_v<typename describe<T>::bases, bases<EveryBase>>;

template <class T>
constexpr auto declared_bases() {
  if constexpr (HasEveryBase<T>) {
    return typename Reflection<T>::Bases();
  } else if constexpr (HasBases<T>) {
    return []<class... Bases>(bases<Bases...>) {
      static_assert(((HasOne<T, Bases> && !std::is_same_v<T, Bases>) && ...),
                    "statekit: describe<T>::bases lists a class that is no public base of T");
      static_assert((MadeOfFields<Bases> && ...),
                    "statekit: a base in describe<T>::bases must have fields; store one that is "
                    "adapted or a container with field(name, getter, setter)");
      return TypeList<Bases...>();
    }(typename describe<T>::bases());
  } else {
    return TypeList<>();
  }
}

template <template <class...> class Template, class... Arguments>
TypeList<Template<Arguments...>> template_base(const Template<Arguments...>* object);

/// Deduction finds a base that is a template, if there is but one and `T` is none itself.
template <class T>
constexpr auto deduced_bases() {
  if constexpr (requires(T* object) { detail::template_base(object); }) {
    return decltype(detail::template_base(std::declval<T*>()))();
  } else {
    return TypeList<>();
  }
}

/// A template's `describe` may not have been instantiated yet, so its being noted counts for
/// nothing.
template <class T, class Base>
concept DescribedBaseOf =
    std::is_base_of_v<Base, T> && !std::is_same_v<Base, T> &&
    spelling_of<Base>().find('<') == std::string_view::npos && HasFields<Base>;

template <class T, class Class>
constexpr std::pair<std::string_view, std::string_view> name_if_base() {
  if constexpr (DescribedBaseOf<T, Class>) return {own_name<Class>.view(), spelling_of<Class>()};
  return {};
}

/// The bases among the described classes, by name: the order of noting is that of the includes.
template <class T, std::size_t... Index>
constexpr auto described_bases(std::index_sequence<Index...> /*unused*/) {
  constexpr auto sorted = [] {
    const std::array<std::pair<std::string_view, std::string_view>, sizeof...(Index)> names{
        name_if_base<T, std::conditional_t<__is_base_of(typename Noted<Mentioned, Index>::type, T),
                                           typename Noted<Mentioned, Index>::type, T>>()...};
    std::pair<std::array<std::size_t, sizeof...(Index)>, std::size_t> found{};
    for (std::size_t index = 0; index < names.size(); ++index) {
      if (names[index].first.empty()) continue;
      std::size_t at = found.second++;
      for (; at > 0 && names[index] < names[found.first[at - 1]]; --at)
        found.first[at] = found.first[at - 1];
      found.first[at] = index;
    }
    return found;
  }();
  return [&]<std::size_t... At>(std::index_sequence<At...>) {
    return TypeList<typename Noted<Mentioned, sorted.first[At]>::type...>();
  }(std::make_index_sequence<sorted.second>());
}

/// Every base that `T` is seen to have, whether or not its fields can be reached.
template <class T, std::size_t... Entry>
constexpr auto evident_bases(std::index_sequence<Entry...> /*unused*/) {
  using Declared = decltype(declared_bases<T>());
  if constexpr (Amended<T> || (HasBases<T> && std::is_same_v<Declared, TypeList<>>)) {
    return Declared();
  } else {
    using Described =
        decltype(described_bases<T>(std::make_index_sequence<noted_count<Mentioned, T>()>()));
    using Deduced = decltype(deduced_bases<T>());
    return []<class... Classes>(TypeList<Classes...>) {
      return Union<
          ListIf<std::is_base_of_v<Classes, T> && !std::is_same_v<Classes, T>, Classes>...>();
    }(Union<Declared, aggregate_bases_t<T>, Described, Deduced,
            TypeList<reached_t<getter_t<T, Entry>>...>>());
  }
}

template <class T>
using evident_bases_t =
    decltype(evident_bases<T>(std::make_index_sequence<described_count<T>()>()));

template <class T, class Base>
concept Inherits = HasOne<T, Base> && MadeOfFields<Base>;

template <class T, class... Bases>
Union<ListIf<Inherits<T, Bases>, Bases>...> usable_bases(TypeList<Bases...> evident);

template <class T, class Usable = decltype(detail::usable_bases<T>(evident_bases_t<T>()))>
struct KnownBases;

template <class T, class... Bases>
struct KnownBases<T, TypeList<Bases...>> {
  using Indirect = Union<typename KnownBases<Bases>::All...>;
  using Direct = Union<ListIf<!is_among<Bases, Indirect>, Bases>...>;
  using All = Union<Direct, Indirect>;
};

/// The known bases at any depth.
template <class T>
using ancestors_t = typename KnownBases<T>::All;

}  // namespace statekit::detail
