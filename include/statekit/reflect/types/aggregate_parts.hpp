// aggregate_parts.hpp: an aggregate's bases, how many members it has, and what may hide those.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>
#include <utility>

#include "statekit/reflect/types/aggregate.hpp"
#include "statekit/reflect/types/noted_classes.hpp"
#include "statekit/reflect/types/type_name.hpp"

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

#if defined(__has_builtin) && !defined(__clang__) && !defined(__NVCC__)
#if __has_builtin(__builtin_structured_binding_size)
#define STATEKIT_KNOWS_BINDINGS
#endif
#endif

/// Whether this is the type of an anonymous struct or union, as far as the compiler tells.
template <class Member>
constexpr bool may_be_anonymous() {
  if constexpr (std::is_class_v<Member> || std::is_union_v<Member>) {
    constexpr std::string_view spelling = spelling_of<Member>();
#ifdef __clang__
    return spelling.ends_with(')') && (spelling.find("(anonymous union at ") != spelling.npos ||
                                       spelling.find("(anonymous struct at ") != spelling.npos);
#else
    if constexpr (spelling.ends_with("<unnamed>")) {
      return true;  // nvcc spells it so whether or not the member has a name.
    } else if constexpr (spelling.ends_with("<unnamed struct>") ||
                         spelling.ends_with("<unnamed union>")) {
#ifdef STATEKIT_KNOWS_BINDINGS
      return true;
#else
      return !requires(Member& it) { it.~Member(); };
#endif
    }
#endif
  }
  return false;
}

template <class T>
concept SurelyBinds =
#ifdef STATEKIT_KNOWS_BINDINGS
    requires { __builtin_structured_binding_size(T); };
#else
    false;
#endif

#undef STATEKIT_KNOWS_BINDINGS

/// Converts to any member but an anonymous one, which no structured binding takes.
template <class T, std::size_t = 0>
struct NamedMember : MemberProbe<T> {
  template <class Member>
    requires(!may_be_anonymous<Member>() && !HiddenScalar<Member, T>)
  operator Member() const& {  // NOLINT(*-explicit-constructor)
    __builtin_unreachable();
  }
  template <HiddenScalar<T> Member>
  operator Member() const&& {  // NOLINT(*-explicit-constructor)
    __builtin_unreachable();
  }

  // Where they can, clang passes over a deleted conversion, and nvcc over a private one.
#ifdef __clang__
 private:
  template <class Member>
    requires(may_be_anonymous<Member>())
  operator Member() const& {  // NOLINT(*-explicit-constructor)
    __builtin_unreachable();
  }
#else
  template <class Member>
    requires(may_be_anonymous<Member>())
  operator Member() const& = delete;
#endif
};

struct AnyReference {
  template <class Member>
  operator Member&() const {  // NOLINT(*-explicit-constructor)
    __builtin_unreachable();
  }
};

struct AnyMemberOrReference {
  template <class Member>
  operator Member&() const& {  // NOLINT(*-explicit-constructor)
    __builtin_unreachable();
  }
  template <class Member>
  operator Member() && {  // NOLINT(*-explicit-constructor)
    __builtin_unreachable();
  }
};

template <class Probe, std::size_t Index>
using Each = Probe;

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wconversion"
#pragma GCC diagnostic ignored "-Wmissing-braces"
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

template <class T, std::size_t At, class Probe, std::size_t... Index>
constexpr bool takes_at(std::index_sequence<Index...> /*unused*/) {
  return requires { T{std::conditional_t<Index == At, Probe, AnyMember<T, Index>>{}...}; };
}

template <class T, class Probe, std::size_t... Index>
constexpr bool takes_each(std::index_sequence<Index...> /*unused*/) {
  return requires { T{Each<Probe, Index>{}...}; };
}

/// Whether `T` takes that many initializers, and has nothing after them.
template <class T, std::size_t... Index>
constexpr bool ends_after(std::index_sequence<Index...> /*unused*/) {
  return requires { T{AnyMember<T, Index>{}...}; } && !requires {
    T{AnyMember<T, Index>{}..., {}};
  } && !requires { T{AnyMember<T, Index>{}..., AnyReference{}}; };
}

/// Whether `T` is exactly that many bases, and that many members or elements of C arrays.
template <class T, std::size_t... Base, std::size_t... Index>
constexpr bool consists_of(std::index_sequence<Base...> /*bases*/,
                           std::index_sequence<Index...> /*elements*/) {
  using Any = AnyMember<T, 0>;
  return requires {
    T{Each<AnyBase<T>, Base>{}..., Each<Any, Index>{}...};
    requires !requires {
      T{Each<AnyBase<T>, Base>{}..., Each<Any, Index>{}..., AnyMemberOrReference{}};
    };
  };
}

#pragma GCC diagnostic pop

template <class T>
using Initializers = std::make_index_sequence<member_count<T>>;

template <class T, std::size_t N>
using addresses_t = decltype(detail::bind_members(std::declval<T&>(), Count<N>()));

/// A reference has no address while there is no object.
template <class T, std::size_t N>
concept BindsNoReference =
    requires { typename Constant<detail::bind_members(shell<T>.object, Count<N>()).referable>; };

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

/// Braces spread initializers over a C array's elements. Parentheses do not, except under nvcc.
template <class T, class Indices>
constexpr bool has_array(Indices all) {
#ifdef __NVCC__
  if (braces_cover_all<T> && count_braces<T>() != member_count<T>) return true;
#endif
  return !takes_in_parentheses<T>(all);
}

/// Whether each initializer of `T` is a member of its own, to which a reference can be bound. Such
/// a type has always been reflected, so `describe<T>::fields` has never chosen its fields' order.
template <class T>
inline constexpr bool is_plain_aggregate = [] {
  if constexpr (!Aggregate<T>) {
    return false;
  } else if constexpr (member_count<T> == 0) {
    return std::is_empty_v<T>;
  } else if constexpr (member_count<T> > max_automatic_fields) {
    return false;
  } else if constexpr (has_base<T>(Initializers<T>())) {
    return false;
  } else if constexpr (has_array<T>(Initializers<T>()) || !ends_after<T>(Initializers<T>())) {
    return false;
  } else if constexpr (!takes_each<T, NamedMember<T>>(Initializers<T>()) && !SurelyBinds<T>) {
    return false;
  } else if constexpr (!addresses_t<T, member_count<T>>::referable) {
    return false;
  } else {
    return BindsNoReference<T, member_count<T>>;
  }
}();

template <Aggregate T, std::size_t Found = 0>
constexpr auto find_aggregate_bases() {
  using All = Initializers<T>;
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

template <class T>
concept TakesOneEach = member_count<T> <= max_automatic_fields &&
                       !has_array<T>(Initializers<T>()) && ends_after<T>(Initializers<T>());

/// Whether `own_member_count` is exact.
template <class T>
concept Countable = braces_cover_all<T> || TakesOneEach<T>;

template <class T, class... Bases>
constexpr std::size_t count_own_members(TypeList<Bases...> /*bases*/) {
  std::size_t parts = count_braces<T>();
  if constexpr (!braces_cover_all<T>)
    parts = has_array<T>(Initializers<T>()) ? parts + 1 : member_count<T>;
  return parts > sizeof...(Bases) ? parts - sizeof...(Bases) : 0;
}

/// The members that `T` declares itself; fewer if they cannot all be counted.
template <class T>
inline constexpr std::size_t own_member_count = count_own_members<T>(aggregate_bases_t<T>());

template <class T>
  requires is_plain_aggregate<T>
inline constexpr std::size_t own_member_count<T> = member_count<T>;

/// Whether some part of `T` takes a `Wide` and no `Narrow`.
template <class T, class Wide, class Narrow>
constexpr bool has_part_for() {
  return []<std::size_t... N>(std::index_sequence<N...>) {
    return (... || (detail::takes_braces<T, Wide>(Count<N>()) &&
                    !detail::takes_braces<T, Narrow>(Count<N>())));
  }(std::make_index_sequence<count_braces<T>() + 1>());
}

template <class T>
constexpr bool has_anonymous_member() {
  if constexpr (braces_cover_all<T>) {
    return has_part_for<T, AnyMember<T, 0>, NamedMember<T>>() && !SurelyBinds<T>;
  } else {
    return !takes_each<T, NamedMember<T>>(Initializers<T>()) && !SurelyBinds<T>;
  }
}

template <class T, std::size_t... N>
constexpr bool needs_reference(std::index_sequence<N...> /*unused*/) {
  return (... || (takes_each<T, AnyMemberOrReference>(std::make_index_sequence<N>()) &&
                  !takes_initializers<T>(std::make_index_sequence<N>()))) ||
         has_part_for<T, AnyReference, AnyMember<T, 0>>();
}

/// What keeps the members of an aggregate from being found.
enum class Obstacle : std::uint8_t {
  None,
  Union,
  Base,
  Anonymous,
  BitField,
  Reference,
  TupleLike,
  TooMany,
  Uncountable,
};

template <class T, class... Bases>
constexpr Obstacle find_obstacle(TypeList<Bases...> /*bases*/) {
  if constexpr (std::is_union_v<T>) {
    return Obstacle::Union;
  } else if constexpr (!(std::is_empty_v<Bases> && ...)) {
    return Obstacle::Base;
  } else if constexpr (!Countable<T>) {
    return Obstacle::Uncountable;
  } else if constexpr (own_member_count<T> == 0) {
    return std::is_empty_v<T> ? Obstacle::None : Obstacle::BitField;
  } else if constexpr (requires { std::tuple_size<T>::value; }) {
    return Obstacle::TupleLike;
  } else if constexpr (has_anonymous_member<T>()) {
    return Obstacle::Anonymous;
  } else if constexpr (std::is_same_v<addresses_t<T, own_member_count<T>>, NoAddresses>) {
    return Obstacle::BitField;
  } else {
    return BindsNoReference<T, own_member_count<T>> ? Obstacle::None : Obstacle::Reference;
  }
}

/// Whether the members of `T` can be found with no `describe`.
template <class T>
concept OpenAggregate =
    Aggregate<T> &&
    (is_plain_aggregate<T> || find_obstacle<T>(aggregate_bases_t<T>()) == Obstacle::None);

/// As `find_obstacle`, and takes the time to tell why members cannot be counted.
template <class T>
constexpr Obstacle diagnose() {
  constexpr Obstacle found = find_obstacle<T>(aggregate_bases_t<T>());
  if constexpr (found == Obstacle::Uncountable) {
    using TooMany = std::make_index_sequence<max_automatic_fields + 1>;
    if (!has_array<T>(TooMany()) ||
        detail::takes_braces<T, AnyMember<T, 0>>(Count<max_automatic_fields>())) {
      return Obstacle::TooMany;
    }
    if (needs_reference<T>(TooMany())) return Obstacle::Reference;
  }
  return found;
}

/// The compile error for an aggregate that is not `OpenAggregate`.
template <class T>
constexpr void explain_aggregate() {
  using enum Obstacle;
  constexpr Obstacle cause = diagnose<T>();
  static_assert(cause != Union,
                "statekit: a union does not tell which member it holds; use std::variant, or "
                "specialise statekit::adapt<T>, or skip() the field");
  static_assert(cause != Base,
                "statekit: an aggregate whose base has data is not reflected automatically; list "
                "its own members in statekit::describe<T>::fields");
  static_assert(cause != Anonymous,
                "statekit: this aggregate has an anonymous union or struct; list the members to "
                "store in statekit::describe<T>::fields");
  static_assert(cause != BitField,
                "statekit: this aggregate has a bit-field; list its members in "
                "statekit::describe<T>::fields, that one as field(name, getter, setter)");
  static_assert(cause != Reference,
                "statekit: this aggregate has a member that is a reference; list the others in "
                "statekit::describe<T>::fields");
  static_assert(cause != TupleLike,
                "statekit: std::tuple_size hides this aggregate's members; list them in "
                "statekit::describe<T>::fields");
  static_assert(cause != TooMany,
                "statekit: this aggregate has over 64 members; list them in "
                "statekit::describe<T>::fields");
  static_assert(cause != Uncountable,
                "statekit: the members of an aggregate cannot be counted if one cannot be "
                "initialised from {}, and there is a C array or there are over 64; list them in "
                "statekit::describe<T>::fields");
}

}  // namespace statekit::detail
