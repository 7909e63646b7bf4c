// aggregate_parts.hpp: what can be told of an aggregate that is not plain: its bases and members.
#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>
#include <utility>

#include "statekit/reflect/types/aggregate.hpp"
#include "statekit/reflect/types/category.hpp"
#include "statekit/reflect/types/noted_classes.hpp"

namespace statekit::detail {

template <class T>
concept Aggregate = std::is_class_v<T> && std::is_aggregate_v<T>;

/// Converts to a base, and notes it in the list `T`.
template <class T>
struct NotedBase {
  template <class Base>
    requires(std::is_base_of_v<Base, T> && !std::is_same_v<Base, T> && sizeof(Noting<T, Base>) != 0)
  operator Base() const {  // NOLINT(*-explicit-constructor)
    __builtin_unreachable();
  }
};

template <class T>
inline constexpr bool is_unnamed =
    spelling_of<T>().ends_with(')') || spelling_of<T>().ends_with("<unnamed struct>") ||
    spelling_of<T>().ends_with("<unnamed union>");

/// Converts to an anonymous struct or union, which no structured binding takes.
struct UnnamedMember {
  template <class Member>
    requires(is_unnamed<Member> && !std::is_enum_v<Member>)
  operator Member() const {  // NOLINT(*-explicit-constructor)
    __builtin_unreachable();
  }
};

struct AnyReference {
  template <class Member>
  operator Member&() const {  // NOLINT(*-explicit-constructor)
    __builtin_unreachable();
  }
};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

template <class T, std::size_t At, class Probe, std::size_t... Index>
constexpr bool takes_at(std::index_sequence<Index...> /*unused*/) {
  return requires { T{std::conditional_t<Index == At, Probe, AnyMember<T, Index>>{}...}; };
}

#pragma GCC diagnostic pop

template <class T, std::size_t... Index>
constexpr bool takes_unnamed([[maybe_unused]] std::index_sequence<Index...> all) {
  return ((takes_at<T, Index, UnnamedMember>(all) && !takes_at<T, Index, NoMember>(all)) || ...);
}

/// Whether it is safe to ask if `T` is a plain aggregate, which an anonymous member makes an error.
template <class T>
concept Inspectable = !Aggregate<T> || HasFields<T> || Specialised<adapt<T>> || is_fixed_array<T> ||
                      !takes_unnamed<T>(std::make_index_sequence<member_count<T>>());

template <Aggregate T, std::size_t Found = 0>
constexpr auto find_aggregate_bases() {
  using All = std::make_index_sequence<member_count<T>>;
  constexpr bool takes_base = Found < member_count<T> && takes_at<T, Found, NotedBase<T>>(All()) &&
                              !takes_at<T, Found, NoMember>(All());
  // A member of a base's type takes the probe too, but notes nothing new.
  if constexpr (takes_base && noted_count<T, Count<2 * Found + takes_base>>() > Found) {
    return find_aggregate_bases<T, Found + 1>();
  } else {
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      return TypeList<typename Noted<T, Index>::type...>();
    }(std::make_index_sequence<Found>());
  }
}

template <class T>
  requires(!Aggregate<T>)
TypeList<> find_aggregate_bases();

/// The direct bases of an aggregate, in their order.
template <class T>
using aggregate_bases_t = decltype(find_aggregate_bases<T>());

/// The most `{}` that `T` takes, which count a C array once. Fewer may fail, as with a reference.
template <class T, std::size_t N = 0, bool Found = false>
constexpr std::size_t count_braces() {
  if constexpr (N > max_automatic_fields) {
    return Found ? N - 1 : 0;
  } else if constexpr (detail::takes_braces<T>(Count<N>())) {
    return count_braces<T, N + 1, true>();
  } else if constexpr (Found) {
    return N - 1;
  } else {
    return count_braces<T, N + 1, false>();
  }
}

template <class T, std::size_t N = count_braces<T>()>
inline constexpr bool braces_cover_all =
    detail::takes_braces<T>(Count<N>()) && !detail::takes_braces<T, AnyMember<T, 0>>(Count<N>()) &&
    !detail::takes_braces<T, AnyReference>(Count<N>());

template <class T, class... Bases>
constexpr std::size_t count_own_members(TypeList<Bases...> /*bases*/) {
  std::size_t parts = count_braces<T>();
  if constexpr (!braces_cover_all<T>) {
    parts = has_array<T>(std::make_index_sequence<member_count<T>>()) ? parts + 1 : member_count<T>;
  }
  return parts > sizeof...(Bases) ? parts - sizeof...(Bases) : 0;
}

/// The members that `T` declares itself; fewer if they cannot all be counted.
template <class T>
inline constexpr std::size_t own_member_count = count_own_members<T>(aggregate_bases_t<T>());

template <class T>
  requires(!is_plain_aggregate<T>)
inline constexpr std::size_t binding_count<T> = own_member_count<T>;

template <class T, std::size_t... Index>
constexpr bool has_unnamed_part(std::index_sequence<Index...> /*unused*/) {
  return ((detail::takes_braces<T, UnnamedMember>(Count<Index>()) &&
           !detail::takes_braces<T, NoMember>(Count<Index>())) ||
          ...);
}

template <auto Given>
struct Constant {};

/// False for a reference, and for a member of a packed struct that may be misaligned.
template <class T, std::size_t Index,
          class Member = std::remove_cvref_t<decltype(detail::member_at<Index>(shell<T>.object))>>
inline constexpr bool has_usable_address = alignof(Member) <= alignof(T) && requires {
  typename Constant<Pointing<Member>{std::addressof(detail::member_at<Index>(shell<T>.object))}>;
};

/// Whether `member_at` and `member_name` serve an aggregate that is not plain, as they do one with
/// C arrays or empty bases.
template <class T, class... Bases>
constexpr bool has_reachable_members(TypeList<Bases...> /*bases*/) {
  if constexpr (!(std::is_empty_v<Bases> && ...) || !braces_cover_all<T> ||
                !detail::takes_braces<T>(Count<0>()) || own_member_count<T> == 0 ||
                requires { std::tuple_size<T>::value; }) {
    return false;
  } else if constexpr (has_unnamed_part<T>(std::make_index_sequence<count_braces<T>()>())) {
    return false;
  } else if constexpr (std::is_same_v<decltype(detail::bind_members(std::declval<T&>(),
                                                                    Count<binding_count<T>>())),
                                      NoAddresses>) {
    return false;
  } else {
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      return (has_usable_address<T, Index> && ...);
    }(std::make_index_sequence<binding_count<T>>());
  }
}

}  // namespace statekit::detail
