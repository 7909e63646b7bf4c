// aggregate.hpp: the means to look into an aggregate: probes that initialise it, and bindings.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

namespace statekit::detail {

inline constexpr std::size_t max_automatic_fields = 64;

template <std::size_t N>
using Count = std::integral_constant<std::size_t, N>;

/// A `std::optional<X>` hands a probe on to any constructor template of `X`, whose body may not
/// compile with it. clang always compiles that body, and g++ only if the probe is a constant.
/// The number keeps a probe from matching a constructor that takes any `Container<Types...>`.
template <class Aggregate, std::size_t = 0>
struct MemberProbe {
  MemberProbe() {}  // NOLINT(*-use-equals-default): it would be constexpr.
};

/// Once an adapter has declared this function, only an rvalue converts to a scalar. A body that
/// has the probe as a `const T&` then sees a class in it, and not a size or a pointer as well.
template <class Member, class Aggregate>
concept HiddenScalar =
    std::is_scalar_v<Member> && requires { hide_scalars(MemberProbe<Aggregate>()); };

/// Converts to whatever member it initialises. Only ever named in unevaluated code.
template <class Aggregate, std::size_t Index>
struct AnyMember : MemberProbe<Aggregate> {
  template <class Member>
    requires(!std::is_same_v<Member, Aggregate> && !HiddenScalar<Member, Aggregate>)
  operator Member() const& {  // NOLINT(*-explicit-constructor)
    __builtin_unreachable();
  }
  template <HiddenScalar<Aggregate> Member>
  operator Member() const&& {  // NOLINT(*-explicit-constructor)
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

template <class T, std::size_t... Index>
constexpr bool takes_in_parentheses(std::index_sequence<Index...> /*unused*/) {
  return requires { T(AnyMember<T, Index>{}...); };
}

#pragma GCC diagnostic pop

template <std::size_t Index, class Member>
struct MemberAddress {
  Member* address;
};

/// `Referable` is whether references bind to them all, which g++ refuses for a packed member.
template <bool Referable, class Indices, class... Members>
struct MemberAddresses;

template <bool Referable, std::size_t... Index, class... Members>
struct MemberAddresses<Referable, std::index_sequence<Index...>, Members...>
    : MemberAddress<Index, Members>... {
  static constexpr bool referable = Referable;
};

template <class... Members>
void refer_to(Members&... members);

template <bool Referable, class... Members>
[[gnu::always_inline]] constexpr auto addresses_of(Members*... members) {
  return MemberAddresses<Referable, std::index_sequence_for<Members...>, Members...>{{members}...};
}

template <std::size_t Index, class Member>
[[gnu::always_inline]] constexpr Member* address_at(const MemberAddress<Index, Member>& member) {
  return member.address;
}

/// Stands for the members of an aggregate that has bit-fields, which have no address.
struct NoAddresses {
  static constexpr bool referable = false;
};

/// Whether `T` takes that many `{}`, and then a `Next`.
template <class T, class... Next>
constexpr bool takes_braces(Count<0> /*unused*/) {
  return requires { T{Next{}...}; };
}

// Names in a structured binding, and empty braces, must be written out, so each count has an
// overload. LIST(each, row, n) applies `each` to 8 * row + n names.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define STATEKIT_1(each, row) each(m##row##1)
#define STATEKIT_2(each, row) STATEKIT_1(each, row), each(m##row##2)
#define STATEKIT_3(each, row) STATEKIT_2(each, row), each(m##row##3)
#define STATEKIT_4(each, row) STATEKIT_3(each, row), each(m##row##4)
#define STATEKIT_5(each, row) STATEKIT_4(each, row), each(m##row##5)
#define STATEKIT_6(each, row) STATEKIT_5(each, row), each(m##row##6)
#define STATEKIT_7(each, row) STATEKIT_6(each, row), each(m##row##7)
#define STATEKIT_8(each, row) STATEKIT_7(each, row), each(m##row##8)
#define STATEKIT_ROWS_0(each)
#define STATEKIT_ROWS_1(each) STATEKIT_8(each, 0),
#define STATEKIT_ROWS_2(each) STATEKIT_ROWS_1(each) STATEKIT_8(each, 1),
#define STATEKIT_ROWS_3(each) STATEKIT_ROWS_2(each) STATEKIT_8(each, 2),
#define STATEKIT_ROWS_4(each) STATEKIT_ROWS_3(each) STATEKIT_8(each, 3),
#define STATEKIT_ROWS_5(each) STATEKIT_ROWS_4(each) STATEKIT_8(each, 4),
#define STATEKIT_ROWS_6(each) STATEKIT_ROWS_5(each) STATEKIT_8(each, 5),
#define STATEKIT_ROWS_7(each) STATEKIT_ROWS_6(each) STATEKIT_8(each, 6),
#define STATEKIT_LIST(each, row, n) STATEKIT_ROWS_##row(each) STATEKIT_##n(each, row)
#define STATEKIT_NAME(name) name
// clang-format off
#define STATEKIT_BRACES(name) {}
// clang-format on
// nvcc cannot take `__builtin_addressof` in a requirement, so that asks with `&`.
#define STATEKIT_COUNT(row, n)                                                                   \
  template <class T, class... Next>                                                              \
  constexpr bool takes_braces(Count<8 * row + n> /*unused*/) {                                   \
    return requires { T{STATEKIT_LIST(STATEKIT_BRACES, row, n), Next{}...}; };                   \
  }                                                                                              \
  template <class T>                                                                             \
  [[gnu::always_inline]] constexpr auto bind_members(T& object, Count<8 * row + n> /*unused*/) { \
    auto& [STATEKIT_LIST(STATEKIT_NAME, row, n)] = object;                                       \
    constexpr bool referable =                                                                   \
        requires { detail::refer_to(STATEKIT_LIST(STATEKIT_NAME, row, n)); };                    \
    if constexpr (referable || requires {                                                        \
                    detail::addresses_of<false>(STATEKIT_LIST(&STATEKIT_NAME, row, n));          \
                  }) {                                                                           \
      return detail::addresses_of<referable>(STATEKIT_LIST(__builtin_addressof, row, n));        \
    } else {                                                                                     \
      return NoAddresses{};                                                                      \
    }                                                                                            \
  }
// clang-format off
#define STATEKIT_ROW(row)                                                                     \
  STATEKIT_COUNT(row, 1) STATEKIT_COUNT(row, 2) STATEKIT_COUNT(row, 3) STATEKIT_COUNT(row, 4) \
  STATEKIT_COUNT(row, 5) STATEKIT_COUNT(row, 6) STATEKIT_COUNT(row, 7) STATEKIT_COUNT(row, 8)
// NOLINTEND(bugprone-macro-parentheses)

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Waddress-of-packed-member"
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
STATEKIT_ROW(0) STATEKIT_ROW(1) STATEKIT_ROW(2) STATEKIT_ROW(3)
STATEKIT_ROW(4) STATEKIT_ROW(5) STATEKIT_ROW(6) STATEKIT_ROW(7)
#pragma GCC diagnostic pop

#undef STATEKIT_1
#undef STATEKIT_2
#undef STATEKIT_3
#undef STATEKIT_4
#undef STATEKIT_5
#undef STATEKIT_6
#undef STATEKIT_7
#undef STATEKIT_8
#undef STATEKIT_ROWS_0
#undef STATEKIT_ROWS_1
#undef STATEKIT_ROWS_2
#undef STATEKIT_ROWS_3
#undef STATEKIT_ROWS_4
#undef STATEKIT_ROWS_5
#undef STATEKIT_ROWS_6
#undef STATEKIT_ROWS_7
#undef STATEKIT_LIST
#undef STATEKIT_NAME
#undef STATEKIT_BRACES
#undef STATEKIT_COUNT
#undef STATEKIT_ROW

/// Room for a `T` that is never made: its members have addresses at compile time all the same.
template <class T>
union Shell {
  char nothing;
  char bytes[sizeof(T)];  // NOLINT(*-c-arrays)
  T object;

  constexpr Shell() : nothing() {}
  constexpr ~Shell() {}  // NOLINT(*-use-equals-default): that would be deleted.
};
// clang-format on

template <class T>
inline const Shell<T> shell;

/// It can be named only if `Given` is a constant.
template <auto Given>
struct Constant {};

}  // namespace statekit::detail
