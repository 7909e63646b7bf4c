// omissions.hpp: warns, while compiling, of state that is neither stored nor skipped.
//
// Nothing here decides what is stored, so it may use what only one compiler can tell.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "statekit/reflect/types/all_fields.hpp"

namespace statekit::detail {

template <class T>
[[deprecated(
    "statekit: this type has a member that is not stored; give describe<T>::fields a field() or a "
    "skip() for each")]] constexpr void
loses_a_member() {}

template <class T, class Base>
[[deprecated(
    "statekit: this type has a base whose state is not all stored; describe the base and list it "
    "in describe<T>::bases, skip() its members, or write using bases = statekit::bases<> to leave "
    "all bases out")]] constexpr void
loses_a_base() {}

#if defined(__GNUC__) && !defined(__clang__) && !defined(__NVCC__)
template <class T>
struct TrueBases {
  using type = TypeList<__bases(T)...>;
  static constexpr bool are_none = std::is_same_v<type, TypeList<>>;
};
#else
template <class T>
struct TrueBases {
  using type = TypeList<>;
  static constexpr bool are_none = false;
};
#endif

/// Whether a class that cannot be looked into surely has data, beside pointers to virtual tables.
template <class T>
concept HasHiddenState = !std::is_empty_v<T> && !requires(T& object) {
  object.weak_from_this();
} && (!std::is_polymorphic_v<T> || (TrueBases<T>::are_none && sizeof(T) > sizeof(void*)));

/// How much of an aggregate some of its members are. Each element of a C array is an initializer.
struct Extent {
  std::size_t initializers = 0;
  std::size_t bytes = 0;

  constexpr Extent operator+(Extent other) const {
    return {initializers + other.initializers, bytes + other.bytes};
  }
};

template <class Part, class F>
constexpr Extent extent_in() {
  if constexpr (F::is_member && std::is_same_v<declarer_t<F>, Part>) {
    using Member = member_t<ListedMember<typename F::Owner, F::origin.entry>>;
    constexpr std::size_t bytes = sizeof(Member);
    return {bytes / sizeof(std::remove_all_extents_t<Member>), bytes};
  }
  return {};
}

/// Whether an aggregate that is not `Countable` surely has no members but these. Too long a list of
/// initializers would take the compiler too long, and then only its size can tell.
template <class T, Extent Listed>
constexpr bool is_filled_by() {
  if constexpr (requires(T& object) { object.weak_from_this(); }) {
    return true;  // Braces cannot make that base, so it is as closed as a class.
  } else if constexpr (Listed.bytes >= sizeof(T) || Listed.initializers > 16384) {
    return Listed.bytes >= sizeof(T);
  } else {
    return []<std::size_t... Bases>(std::index_sequence<Bases...>) {
      return (consists_of<T>(std::make_index_sequence<Bases>(),
                             std::make_index_sequence<Listed.initializers>()) ||
              ...);
    }(std::make_index_sequence<5>());
  }
}

template <class T, class Indices = std::make_index_sequence<field_counts<T>.with_lost>>
struct Coverage;

template <class T, std::size_t... Index>
struct Coverage<T, std::index_sequence<Index...>> {
  template <class F>
  static constexpr bool has_field =
      ((is_same_field<T, typename Field<T, Index>::Own, typename F::Own>() ||
        (!Field<T, Index>::is_member && Field<T, Index>::names.current == F::names.current)) ||
       ...);

  /// Whether a base that is not among the known ones has a field that `T` lacks.
  template <class Base>
  static constexpr bool lacks_field_of() {
    if constexpr (MadeOfFields<Base> && !is_among<Base, ancestors_t<T>>) {
      return []<std::size_t... At>(std::index_sequence<At...>) {
        return !(has_field<Field<Base, At>> && ...);
      }(FieldIndices<Base>());
    }
    return false;
  }

  /// How many of the members that `Part` declares no field or skip is seen to reach.
  template <class Part>
  static constexpr std::size_t unreached() {
    constexpr std::size_t lost = (0U + ... +
                                  (Index >= field_counts<T>.with_skipped &&
                                   std::is_same_v<typename Field<T, Index>::Owner, Part>));
    if constexpr (Aggregate<Part> && MadeOfFields<Part>) {
      if constexpr (automatic_count<Part> == 0) {
        constexpr std::size_t reached =
            (0U + ... +
             (Field<T, Index>::is_member && std::is_same_v<declarer_t<Field<T, Index>>, Part>));
        if (own_member_count<Part> > reached) return lost + own_member_count<Part> - reached;
        if constexpr (!Countable<Part> && own_member_count<Part> <= reached)
          return lost + (is_filled_by<Part, (extent_in<Part, Field<T, Index>>() + ... + Extent())>()
                             ? 0
                             : 1);
      }
    } else if constexpr (!std::is_same_v<Part, T> && !HasFields<Part> && !HasBases<Part>) {
      if (HasHiddenState<Part> && !(std::is_base_of_v<declarer_t<Field<T, Index>>, Part> || ...))
        return 1;
    }
    return lost;
  }

  /// Each getter that is tied to no member may stand for any number of them.
  template <class Part>
  static constexpr std::size_t getters =
      (0U + ... +
       (!Field<T, Index>::is_member && Field<T, Index>::origin.member == nowhere &&
        std::is_base_of_v<Part, typename Field<T, Index>::Owner>));
};

template <class T, class Base>
constexpr auto warn_if_base_is_omitted() {
  if constexpr (In<T, Category::Record> && !Reflected<T> && !std::is_same_v<T, Base>) {
    // Who declares the bases has chosen, and so has a known base that derives from this one.
    constexpr bool chosen = []<class... Known>(TypeList<Known...>) {
      return !is_among<Base, ancestors_t<T>> &&
             (HasBases<T> || ... || (HasBases<Known> && std::is_base_of_v<Base, Known>));
    }(ancestors_t<T>());
    if constexpr (!chosen) {
      using Of = Coverage<T>;
      if constexpr (Of::template lacks_field_of<Base>() ||
                    (Of::template unreached<Base>() > 0 && Of::template getters<Base> == 0)) {
        loses_a_base<T, Base>();
      }
    }
  }
}

template <class T, class... Known>
Union<typename TrueBases<T>::type, evident_bases_t<T>, evident_bases_t<Known>...> suspect_bases(
    TypeList<Known...> known);

template <class T>
constexpr auto warn_of_omissions() {
  if constexpr (Reflected<T>) {
    if constexpr (field_counts<T>.with_lost > field_counts<T>.with_skipped)
      loses_a_base<T, typename Field<T, field_counts<T>.with_skipped>::Owner>();
  } else if constexpr (!is_plain_aggregate<T>) {
    if constexpr (Coverage<T>::template unreached<T>() > 0 && Coverage<T>::template getters<T> == 0)
      loses_a_member<T>();
    []<class... Bases>(TypeList<Bases...>) {
      (warn_if_base_is_omitted<T, Bases>(), ...);
    }(decltype(detail::suspect_bases<T>(ancestors_t<T>()))());
  }
}

}  // namespace statekit::detail
