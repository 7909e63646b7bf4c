// aggregate.hpp: the members of a plain aggregate: how many, their names, and references to them.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include "statekit/reflect/types/type_name.hpp"

namespace statekit::detail {

inline constexpr std::size_t max_automatic_fields = 64;

template <std::size_t N>
using Count = std::integral_constant<std::size_t, N>;

/// Converts to whatever member it initialises. Only ever named in unevaluated code.
template <class Aggregate, std::size_t Index>
struct AnyMember {
  template <class Member>
    requires(!std::is_same_v<Member, Aggregate>)
  operator Member() const {  // NOLINT(*-explicit-constructor)
    __builtin_unreachable();
  }
};

template <class Aggregate>
struct AnyBase {
  template <class Base>
    requires(std::is_base_of_v<Base, Aggregate> && !std::is_same_v<Base, Aggregate>)
  operator Base() const {  // NOLINT(*-explicit-constructor)
    __builtin_unreachable();
  }
};

/// Converts to nothing, so only a member that accepts every type (`std::any`) takes it.
struct NoMember {};

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

template <class T, std::size_t... Index>
constexpr bool takes_initializers(std::index_sequence<Index...> /*unused*/) {
  return requires { T{AnyMember<T, Index>{}...}; };
}

/// The most initializers that `T` takes, or one more than the limit. Fewer may fail too, where a
/// member has no default.
template <class T, std::size_t N = 0, bool Found = false>
constexpr std::size_t count_initializers() {
  if constexpr (N > max_automatic_fields + 1) {
    return N - 1;
  } else if constexpr (takes_initializers<T>(std::make_index_sequence<N>())) {
    return count_initializers<T, N + 1, true>();
  } else if constexpr (Found) {
    return N - 1;
  } else {
    return count_initializers<T, N + 1, false>();
  }
}

template <class T>
inline constexpr std::size_t member_count = count_initializers<T>();

template <class T, std::size_t... Index>
constexpr bool has_base(std::index_sequence<0, Index...> /*unused*/) {
  return requires { T{AnyBase<T>{}, AnyMember<T, Index>{}...}; } &&
         !requires { T{NoMember{}, AnyMember<T, Index>{}...}; };
}

/// Braces spread initializers over a C array's elements, and parentheses do not.
template <class T, std::size_t... Index>
constexpr bool has_array(std::index_sequence<Index...> /*unused*/) {
  return !requires { T(AnyMember<T, Index>{}...); };
}

#pragma GCC diagnostic pop

template <std::size_t Index, class Member>
struct MemberAddress {
  Member* address;
};

template <class Indices, class... Members>
struct MemberAddresses;

template <std::size_t... Index, class... Members>
struct MemberAddresses<std::index_sequence<Index...>, Members...>
    : MemberAddress<Index, Members>... {};

template <class... Members>
[[gnu::always_inline]] constexpr auto addresses_of(Members&... members) {
  return MemberAddresses<std::index_sequence_for<Members...>, Members...>{
      {std::addressof(members)}...};
}

template <std::size_t Index, class Member>
[[gnu::always_inline]] constexpr Member* address_at(const MemberAddress<Index, Member>& member) {
  return member.address;
}

constexpr std::size_t count_names(std::string_view list) {
  std::size_t count = 1;
  for (const char character : list) count += character == ',' ? 1 : 0;
  return count;
}

/// Stands for the members of an aggregate that has bit-fields, which have no address.
struct NoAddresses {};

/// Whether `T` takes that many `{}`, and then a `Next`.
template <class T, class... Next>
constexpr bool takes_braces(Count<0> /*unused*/) {
  return requires { T{Next{}...}; };
}

// Names in a structured binding, and empty braces, must be written out, so each count has an
// overload. EACH defines the one for its arguments, drops the first and recurs; RESCAN drives that.
#define STATEKIT_BRACES(...)                                                 \
  template <class T, class... Next>                                          \
  constexpr bool takes_braces(Count<count_names(#__VA_ARGS__)> /*unused*/) { \
    return requires { T{__VA_ARGS__, Next{}...}; };                          \
  }
#define STATEKIT_EIGHT(each) each, each, each, each, each, each, each, each
#define STATEKIT_BIND(...)                                           \
  template <class T>                                                 \
  [[gnu::always_inline]] constexpr auto bind_members(                \
      T& object, Count<count_names(#__VA_ARGS__)> /*unused*/) {      \
    auto& [__VA_ARGS__] = object;                                    \
    if constexpr (requires { detail::addresses_of(__VA_ARGS__); }) { \
      return detail::addresses_of(__VA_ARGS__);                      \
    } else {                                                         \
      return NoAddresses{};                                          \
    }                                                                \
  }
#define STATEKIT_NO_ARGUMENTS ()
#define STATEKIT_BIND_AGAIN() STATEKIT_BIND_EACH
#define STATEKIT_BIND_EACH(define, first, ...) \
  define(first __VA_OPT__(, __VA_ARGS__))      \
      __VA_OPT__(STATEKIT_BIND_AGAIN STATEKIT_NO_ARGUMENTS(define, __VA_ARGS__))
#define STATEKIT_RESCAN(...) __VA_ARGS__
#define STATEKIT_RESCAN_4(...) STATEKIT_RESCAN(STATEKIT_RESCAN(STATEKIT_RESCAN(__VA_ARGS__)))
#define STATEKIT_RESCAN_16(...) \
  STATEKIT_RESCAN_4(STATEKIT_RESCAN_4(STATEKIT_RESCAN_4(STATEKIT_RESCAN_4(__VA_ARGS__))))
#define STATEKIT_RESCAN_64(...) \
  STATEKIT_RESCAN_16(STATEKIT_RESCAN_16(STATEKIT_RESCAN_16(STATEKIT_RESCAN_16(__VA_ARGS__))))

STATEKIT_RESCAN_64(STATEKIT_BIND_EACH(STATEKIT_BIND, a0, a1, a2, a3, a4, a5, a6, a7, b0, b1, b2, b3,
                                      b4, b5, b6, b7, c0, c1, c2, c3, c4, c5, c6, c7, d0, d1, d2,
                                      d3, d4, d5, d6, d7, e0, e1, e2, e3, e4, e5, e6, e7, f0, f1,
                                      f2, f3, f4, f5, f6, f7, g0, g1, g2, g3, g4, g5, g6, g7, h0,
                                      h1, h2, h3, h4, h5, h6, h7))

#define STATEKIT_APPLY(macro, ...) macro(__VA_ARGS__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
STATEKIT_RESCAN_64(STATEKIT_APPLY(STATEKIT_BIND_EACH, STATEKIT_BRACES, STATEKIT_EIGHT({}),
                                  STATEKIT_EIGHT({}), STATEKIT_EIGHT({}), STATEKIT_EIGHT({}),
                                  STATEKIT_EIGHT({}), STATEKIT_EIGHT({}), STATEKIT_EIGHT({}),
                                  STATEKIT_EIGHT({})))
#pragma GCC diagnostic pop

#undef STATEKIT_APPLY
#undef STATEKIT_BRACES
#undef STATEKIT_EIGHT
#undef STATEKIT_BIND
#undef STATEKIT_NO_ARGUMENTS
#undef STATEKIT_BIND_AGAIN
#undef STATEKIT_BIND_EACH
#undef STATEKIT_RESCAN
#undef STATEKIT_RESCAN_4
#undef STATEKIT_RESCAN_16
#undef STATEKIT_RESCAN_64

/// Whether the members of `T` can be found automatically.
template <class T>
inline constexpr bool is_plain_aggregate = [] {
  if constexpr (!std::is_class_v<T> || !std::is_aggregate_v<T>) {
    return false;
  } else if constexpr (member_count<T> == 0) {
    return std::is_empty_v<T>;
  } else if constexpr (member_count<T> > max_automatic_fields) {
    return false;
  } else if constexpr (has_base<T>(std::make_index_sequence<member_count<T>>())) {
    return false;
  } else if constexpr (has_array<T>(std::make_index_sequence<member_count<T>>())) {
    return false;
  } else {
    using Addresses = decltype(detail::bind_members(std::declval<T&>(), Count<member_count<T>>()));
    return !std::is_same_v<Addresses, NoAddresses>;
  }
}();

/// The names that a structured binding of `T` takes.
template <class T>
inline constexpr std::size_t binding_count = member_count<T>;

template <std::size_t Index, class T>
[[gnu::always_inline]] constexpr auto& member_at(T& object) {
  return *detail::address_at<Index>(
      detail::bind_members(object, Count<binding_count<std::remove_const_t<T>>>()));
}

/// Room for a `T` that is never made: its members have addresses at compile time all the same.
template <class T>
union Shell {
  char nothing;
  T object;

  constexpr Shell() : nothing() {}
  constexpr ~Shell() {}  // NOLINT(*-use-equals-default): that would be deleted.
};

template <class T>
inline const Shell<T> shell;

/// Older clang takes a member's address as a template argument only inside a class.
template <class Member>
struct Pointing {
  const Member* address;
};

template <class T, auto Address>
constexpr auto spelled_member() {
  return last_identifier(__PRETTY_FUNCTION__);
}

template <class T, std::size_t Index>
constexpr std::string_view spelled_member_at() {
  using Member = std::remove_cvref_t<decltype(detail::member_at<Index>(shell<T>.object))>;
  return spelled_member<T, Pointing<Member>{
                               std::addressof(detail::member_at<Index>(shell<T>.object))}>();
}

template <class T, std::size_t Index>
inline constexpr FixedText<spelled_member_at<T, Index>().size()> member_name{
    spelled_member_at<T, Index>()};

}  // namespace statekit::detail
