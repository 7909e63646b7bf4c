// all_fields.hpp: a record's fields: those of its bases, each once, and then its own.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "statekit/reflect/types/known_bases.hpp"
#include "statekit/reflect/types/own_fields.hpp"

namespace statekit::detail {

/// Whether a field that the class does not list can be stored. Defined in supported.hpp.
template <class F, bool Asked>
struct CanBeAdded;

template <class T, class Visit>
constexpr void for_each_dropped([[maybe_unused]] Visit visit) {
  if constexpr (requires { describe<T>::dropped; })
    detail::for_each_listed(describe<T>::dropped, visit);
}

/// Whether `T` may have fields that are `added`.
template <class T>
concept Extended =
    Reflected<T> ||
    ((!is_plain_aggregate<T> || HasBases<T>) &&
     (!std::is_same_v<ancestors_t<T>, TypeList<>> || (ListsFields<T> && automatic_count<T> != 0)));

/// Field `Index` of `T`. After the last come the skipped members.
template <class T, std::size_t Index>
struct Field : OwnField<T, Index> {};

/// The fields, then the skipped members, then those that cannot be stored.
struct FieldCounts {
  std::size_t fields = 0;
  std::size_t with_skipped = 0;
  std::size_t with_lost = 0;
};

template <class T>
inline constexpr FieldCounts field_counts{field_origins<T>.field_count, field_origins<T>.size,
                                          field_origins<T>.size};

/// The field `F` of `Base`, in a class that derives from that.
template <class Base, class F>
struct Inherited : F {
  using Via = Base;
  static constexpr bool added = true;

  template <class Object>
  [[gnu::always_inline]] static constexpr decltype(auto) get(Object& object) {
    return F::get(base_of(object));
  }

  template <class Object, class Content>
  static constexpr void set(Object& object, Content&& content) {
    F::set(base_of(object), std::forward<Content>(content));
  }

  /// Unlike `static_cast`, this cast reaches a private base.
  template <class Object>
  [[gnu::always_inline]] static constexpr auto& base_of(Object& object) {
    static_assert(std::is_base_of_v<Base, Object>);
    using Reference = std::conditional_t<std::is_const_v<Object>, const Base, Base>&;
    return Reference(object);
  }
};

/// A base's field that `all_members_but` names.
template <class F>
struct LeftOut : F {
  static constexpr FieldOrigin origin{F::origin.member, F::origin.entry, true};
};

template <class F>
constexpr auto getter_of() {
  if constexpr (F::origin.entry != nowhere) {
    return described_entry<typename F::Owner, F::origin.entry>().get;
  } else {
    return nullptr;
  }
}

/// The class that declares the field's member, or that its getter takes.
template <class F, class Reached = reached_t<decltype(getter_of<typename F::Own>())>>
using declarer_t =
    std::conditional_t<std::is_base_of_v<Reached, typename F::Owner>, Reached, typename F::Owner>;

/// As template arguments, pointers to virtual functions can be compared too.
template <class First, class Second>
concept SameGetter = std::is_same_v<Constant<getter_of<First>()>, Constant<getter_of<Second>()>>;

/// Whether two `OwnField`s are one piece of the state of a `T`. `First` is of the nearer class.
template <class T, class First, class Second>
constexpr bool is_same_field() {
  using Base = typename Second::Owner;
  if constexpr (!HasOnce<T, declarer_t<Second>>) {
    return false;
  } else if constexpr (!First::is_member || !Second::is_member) {
    // What a getter reads is unknown, so its name decides, unless a derived class has the member.
    return SameGetter<First, Second> ||
           (First::names.current == Second::names.current &&
            std::is_base_of_v<Base, typename First::Owner> &&
            (!First::is_member || std::is_base_of_v<declarer_t<First>, Base>));
  } else if constexpr (!std::is_same_v<declarer_t<First>, declarer_t<Second>>) {
    return false;
  } else if constexpr (First::origin.entry == nowhere && Second::origin.entry == nowhere) {
    return First::origin.member == Second::origin.member;
  } else if constexpr (First::origin.entry == nowhere) {
    return is_same_field<T, Second, First>();
  } else if constexpr (Second::origin.entry == nowhere) {
    return Second::Member::is_at(getter_of<First>());
  } else {
    return SameGetter<First, Second>;
  }
}

/// The name of a field whose own is taken: `Body_id`.
template <class T, class F>
inline constexpr auto qualified_field_name = [] {
  constexpr std::string_view prefix = type_name<
      std::conditional_t<HasOne<T, typename F::Owner>, typename F::Owner, typename F::Via>>;
  FixedText<prefix.size() + 1 + F::names.current.size()> text;
  const std::array<std::string_view, 3> pieces{prefix, "_", F::names.current};
  char* to = text.characters.data();
  for (const std::string_view piece : pieces) {
    for (const char character : piece) *to++ = character;
  }
  return text;
}();

enum class Fate : std::uint8_t { Stored, Skipped, Lost, Repeated };

/// What is known of a field of a base, or of the class, before its place is decided.
struct Candidate {
  Fate fate;
  bool added;
  bool inherited;
  Names names;
  std::string_view qualified_name{};
  std::size_t index = 0;
};

template <class T, class F, class... All>
constexpr Candidate candidate_for() {
  Candidate made{F::origin.skipped ? Fate::Skipped : Fate::Stored, F::added,
                 !std::is_same_v<typename F::Via, T>, F::names};
  if constexpr (F::added && !F::origin.skipped) {
    made.qualified_name = qualified_field_name<T, F>.view();
    constexpr bool asked = HasBases<T> && !std::is_same_v<typename F::Via, T>;
    if (!CanBeAdded<typename F::Own, asked>::value) made.fate = Fate::Lost;
  }
  if constexpr (!std::is_same_v<typename F::Via, T>) {
    // The class's own entries prevail, and then those of an earlier base.
    bool is_earlier = true;
    const auto meet = [&]<class Other>(Other* /*field*/) {
      is_earlier = is_earlier && !std::is_same_v<typename Other::Via, typename F::Via>;
      const bool prevails = is_earlier || std::is_same_v<typename Other::Via, T>;
      if (prevails && is_same_field<T, typename Other::Own, typename F::Own>())
        made.fate = Fate::Repeated;
    };
    (meet(static_cast<All*>(nullptr)), ...);
  }
  return made;
}

/// Lets no added field take a name that stands for something else, or once did.
template <class T, std::size_t Size>
constexpr void settle_names(std::array<Candidate, Size>& all) {
  std::array<bool, Size> settled{};
  for (std::size_t at = 0; at < Size; ++at) settled[at] = !all[at].added;
  const auto is_taken = [&](std::string_view name) {
    bool taken = false;
    detail::for_each_dropped<T>(
        [&](std::string_view dropped) { taken = taken || name == dropped; });
    for (std::size_t at = 0; at < Size; ++at)
      taken = taken || (settled[at] && all[at].fate == Fate::Stored && all[at].names.has(name));
    return taken;
  };
  for (const bool inherited : {false, true}) {
    for (std::size_t at = 0; at < Size; ++at) {
      Candidate& field = all[at];
      if (settled[at] || field.inherited != inherited || field.fate != Fate::Stored) continue;
      Names names{is_taken(field.names.current) ? field.qualified_name : field.names.current};
      for (std::size_t former = 0; former < field.names.former_count; ++former) {
        if (!is_taken(field.names.former[former])) names.add_former(field.names.former[former]);
      }
      if (is_taken(names.current)) field.fate = Fate::Lost;
      field.names = names;
      settled[at] = true;
    }
  }
}

template <class Base, std::size_t... Index>
TypeList<Inherited<Base, Field<Base, Index>>...> inherited_from(std::index_sequence<Index...> all);

template <class Base>
using inherited_t =
    decltype(inherited_from<Base>(std::make_index_sequence<field_counts<Base>.with_lost>()));

template <class... Lists>
struct Chained;
template <class List>
struct Chained<List> : std::type_identity<List> {};
template <class... First, class... Second, class... Lists>
struct Chained<TypeList<First...>, TypeList<Second...>, Lists...>
    : Chained<TypeList<First..., Second...>, Lists...> {};

template <class T, class... Bases, std::size_t... Index>
typename Chained<inherited_t<Bases>..., TypeList<OwnField<T, Index>...>>::type candidates_of(
    TypeList<Bases...> direct, std::index_sequence<Index...> own);

template <class T>
struct CandidatesOf {
  using type = decltype(detail::candidates_of<T>(
      typename KnownBases<T>::Direct(), std::make_index_sequence<field_origins<T>.size>()));
};

template <class T, class Candidates = typename CandidatesOf<T>::type>
struct Merged;

template <class T, class... All>
struct Merged<T, TypeList<All...>> {
  /// By their fates.
  static constexpr auto sorted = [] {
    std::array<Candidate, sizeof...(All)> all{candidate_for<T, All, All...>()...};
    settle_names<T>(all);
    auto result = all;
    std::size_t size = 0;
    for (const Fate fate : {Fate::Stored, Fate::Skipped, Fate::Lost, Fate::Repeated}) {
      for (std::size_t at = 0; at < all.size(); ++at) {
        all[at].index = at;
        if (all[at].fate == fate) result[size++] = all[at];
      }
    }
    return result;
  }();

  static constexpr std::size_t count_up_to(Fate last) {
    std::size_t count = 0;
    for (const Candidate& field : sorted) count += field.fate <= last ? 1 : 0;
    return count;
  }

  template <std::size_t Index>
  using At = std::tuple_element_t<sorted[Index].index, std::tuple<All...>>;
};

template <class Merger, std::size_t Index>
struct MergedField : Merger::template At<Index> {
  static constexpr Names names = Merger::sorted[Index].names;
};

template <class T, bool Opened, class... Bases>
constexpr auto reflected_candidates(TypeList<Bases...> direct);

/// What a `Reflected` class inherits from `Base`: its fields if it lists any, and else its members.
template <class Base>
constexpr auto reflected_inheritance() {
  if constexpr (ListsFields<Base>) {
    return inherited_t<Base>();
  } else if constexpr (!MadeOfFields<Base>) {
    static_assert(
        MadeOfFields<Base>,
        "statekit: all_members cannot store a base that is adapted or a container; list "
        "the others in describe<T>::bases, and store it with field(name, getter, setter)");
    return TypeList<>();
  } else {
    using Bases = typename Reflection<Base>::Bases;
    using Merger = Merged<Base, decltype(detail::reflected_candidates<Base, true>(Bases()))>;
    return []<std::size_t... Index>(std::index_sequence<Index...>) {
      return TypeList<Inherited<Base, MergedField<Merger, Index>>...>();
    }(std::make_index_sequence<Merger::count_up_to(Fate::Lost)>());
  }
}

template <class T, bool Opened, class... Bases>
constexpr auto reflected_candidates(TypeList<Bases...> /*direct*/) {
  constexpr std::size_t own_count = [] {
    if constexpr (!Opened) return field_origins<T>.size;
    return Reflection<T>::member_count;
  }();
  return []<class... F, std::size_t... Index>(TypeList<F...>, std::index_sequence<Index...>) {
    return TypeList<std::conditional_t<leaves_out<T>(F::Own::names.current), LeftOut<F>, F>...,
                    OwnField<T, Index, Opened>...>();
  }(typename Chained<TypeList<>, decltype(reflected_inheritance<Bases>())...>::type(),
         std::make_index_sequence<own_count>());
}

template <Reflected T>
struct CandidatesOf<T> {
  using type = decltype(detail::reflected_candidates<T, false>(declared_bases<T>()));

  static_assert(
      []<class... F>(TypeList<F...>) {
        bool all_found = true;
        for ([[maybe_unused]] const std::string_view name : describe<T>::statekit_left_out)
          all_found = all_found && ((F::Own::names.current == name) || ...);
        return all_found;
      }(type()),
      "statekit: all_members_but has a name that no member of the class or of its bases has");
};

template <Extended T>
inline constexpr FieldCounts field_counts<T>{Merged<T>::count_up_to(Fate::Stored),
                                             Merged<T>::count_up_to(Fate::Skipped),
                                             Merged<T>::count_up_to(Fate::Lost)};

template <Extended T, std::size_t Index>
struct Field<T, Index> : MergedField<Merged<T>, Index> {};

template <class T>
inline constexpr std::size_t field_count = field_counts<T>.fields;

template <class T>
using FieldIndices = std::make_index_sequence<field_count<T>>;

template <class T, std::size_t Index>
using field_t = content_t<Field<T, Index>>;

}  // namespace statekit::detail
