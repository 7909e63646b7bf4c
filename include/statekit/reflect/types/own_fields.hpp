// own_fields.hpp: the fields that a class has of itself, from its members and its `describe`.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "statekit/reflect/types/aggregate_parts.hpp"
#include "statekit/reflect/types/category.hpp"
#include "statekit/reflect/types/member_access.hpp"
#include "statekit/reflect/types/reflected.hpp"

namespace statekit::detail {

inline constexpr std::size_t nowhere = ~std::size_t{0};

/// Where a field comes from: an automatic member, an entry of `describe<T>::fields`, or both.
struct FieldOrigin {
  std::size_t member = nowhere;
  std::size_t entry = nowhere;
  bool skipped = false;
};

template <class T, std::size_t Entry>
constexpr const auto& described_entry() {
  return std::get<Entry>(describe<T>::fields);
}

template <class T>
constexpr std::size_t described_count() {
  if constexpr (HasFields<T>) {
    return std::tuple_size_v<std::remove_cv_t<decltype(describe<T>::fields)>>;
  } else {
    return 0;
  }
}

template <class T, std::size_t Entry>
using getter_t = decltype(described_entry<T, Entry>().get);

template <class Getter, class Class>
concept MemberOf =
    std::is_member_object_pointer_v<Getter> && std::is_same_v<reached_t<Getter>, Class>;

/// An aggregate that is not plain is looked into only if it has more than `describe` lists.
template <class T, std::size_t... Entry>
constexpr std::size_t count_automatic(std::index_sequence<Entry...> /*unused*/) {
  if constexpr (Reflected<T>) {
    return Reflection<T>::member_count;
  } else if constexpr (is_plain_aggregate<T>) {
    return member_count<T>;
  } else if constexpr (!Aggregate<T>) {
    return 0;
  } else if constexpr (own_member_count<T> <= (0U + ... + MemberOf<getter_t<T, Entry>, T>)) {
    return 0;
  } else {
    return OpenAggregate<T> ? own_member_count<T> : 0;
  }
}

/// The members that are found automatically.
template <class T>
inline constexpr std::size_t automatic_count =
    count_automatic<T>(std::make_index_sequence<described_count<T>()>());

/// Whether the fields of `T` are all its members, which entries only amend.
template <class T>
concept Amended = Reflected<T> || is_plain_aggregate<T>;

/// Whether `describe<T>` has a say in what the fields are.
template <class T>
concept ListsFields = HasFields<T> || HasBases<T>;

template <class T>
concept ListsInPart = ListsFields<T> && !Amended<T>;

template <class T, std::size_t Index, bool Opened = false>
using MemberAt =
    std::conditional_t<Opened || Reflected<T>, ReflectedMember<T, Index>, BoundMember<T, Index>>;

/// The member that an entry points to.
template <class T, std::size_t Entry>
struct ListedMember {
  using Class = reached_t<getter_t<T, Entry>>;
  using Access = MemberAccess<ListedMember>;

  template <class Object>
  [[gnu::always_inline]] static constexpr auto* address(Object& object) {
    return __builtin_addressof(object.*described_entry<T, Entry>().get);
  }
};

/// An entry amends the member that it points to or, if it has a getter, the member of its name.
template <class T, std::size_t Entry, std::size_t Member>
constexpr bool entry_amends() {
  constexpr const auto& entry = described_entry<T, Entry>();
  if constexpr (std::is_member_object_pointer_v<decltype(entry.get)>) {
    return MemberAt<T, Member>::is_at(entry.get);
  } else {
    return entry.names.current == MemberAt<T, Member>::name();
  }
}

template <class T, std::size_t Entry, std::size_t... Member>
constexpr FieldOrigin origin_of_entry(std::index_sequence<Member...> /*unused*/) {
  FieldOrigin origin{.entry = Entry, .skipped = !requires { described_entry<T, Entry>().names; }};
  ((entry_amends<T, Entry, Member>() ? void(origin.member = Member) : void()), ...);
  return origin;
}

template <std::size_t Capacity>
struct FieldOrigins {
  std::array<FieldOrigin, Capacity> items{};  // The fields in order, then the skipped members.
  std::size_t field_count = 0;
  std::size_t size = 0;

  constexpr void add(const FieldOrigin& origin) { items[size++] = origin; }
};

/// Applies `all_members_but` to the class's own members.
template <class T, std::size_t Member>
constexpr void leave_out_if_named(FieldOrigin& origin) {
  constexpr bool named = leaves_out<T>(MemberAt<T, Member>::name());
  constexpr bool amended = []<std::size_t... Entry>(std::index_sequence<Entry...>) {
    return (entry_amends<T, Entry, Member>() || ...);
  }(std::make_index_sequence<described_count<T>()>());
  static_assert(MemberAt<T, Member>::is_storable || named || amended,
                "statekit: a reference or an anonymous union cannot be stored; name it, or the "
                "union's first member, in statekit::all_members_but<\"name\">");
  if (!amended) origin.skipped = named || !MemberAt<T, Member>::is_storable;
}

/// An `Amended` type's fields are in the order of its members. Any other's are in that of its
/// entries, with each unlisted member before the first listed one that is declared after it.
template <class T>
inline constexpr auto field_origins = []<std::size_t... Entry>(std::index_sequence<Entry...>) {
  constexpr std::size_t members = automatic_count<T>;
  const std::array<FieldOrigin, sizeof...(Entry)> entries{
      origin_of_entry<T, Entry>(std::make_index_sequence<members>())...};
  FieldOrigins<members + sizeof...(Entry)> merged;
  std::size_t next_member = 0;
  const auto add_members_before = [&](std::size_t end) {
    for (; next_member < end; ++next_member) {
      if (Amended<T> || ((entries[Entry].member != next_member) && ...))
        merged.add({.member = next_member});
    }
  };
  if (Amended<T>) add_members_before(members);
  if constexpr (Reflected<T>) {
    [&]<std::size_t... Member>(std::index_sequence<Member...>) {
      (leave_out_if_named<T, Member>(merged.items[Member]), ...);
    }(std::make_index_sequence<members>());
  }
  for (const FieldOrigin& entry : entries) {
    if (entry.member != nowhere && Amended<T>) {
      merged.items[entry.member] = entry;
    } else {
      if (entry.member != nowhere) add_members_before(entry.member);
      merged.add(entry);
    }
  }
  add_members_before(members);
  decltype(merged) sorted;
  for (const bool skipped : {false, true}) {
    sorted.field_count = sorted.size;
    for (std::size_t at = 0; at < merged.size; ++at) {
      if (merged.items[at].skipped == skipped) sorted.add(merged.items[at]);
    }
  }
  return sorted;
}(std::make_index_sequence<described_count<T>()>());

template <class Function, class Object, class... Arguments>
constexpr decltype(auto) call_on(const Function& function, Object& object, Arguments&&... rest) {
  if constexpr (std::is_member_function_pointer_v<Function>) {
    return (object.*function)(std::forward<Arguments>(rest)...);
  } else if constexpr (std::is_member_object_pointer_v<Function>) {
    return (object.*function);
  } else {
    return function(object, std::forward<Arguments>(rest)...);
  }
}

template <class T, std::size_t Index, bool Opened>
constexpr FieldOrigin origin_at() {
  if constexpr (Opened) {
    return {.member = Index};
  } else {
    return field_origins<T>.items[Index];
  }
}

/// A field, or past the last of those a skipped member. An `Opened` class lists no fields, and is
/// looked into because one that derives from it is `Reflected`.
template <class T, std::size_t Index, bool Opened = false>
struct OwnField {
  using Owner = T;
  using Own = OwnField;
  /// The direct base, or the class itself, that it is reached through.
  using Via = T;

  static constexpr FieldOrigin origin = origin_at<T, Index, Opened>();
  static constexpr bool described = origin.entry != nowhere && !origin.skipped;
  /// Whether the type's `describe` says nothing of it, and would have left it out of older data.
  static constexpr bool added = origin.entry == nowhere && ListsInPart<T>;

  using Member = MemberAt<T, origin.member, Opened>;
  using Place = std::conditional_t<described, ListedMember<T, origin.entry>, Member>;

  static constexpr Names names = [] {
    if constexpr (described) {
      return described_entry<T, origin.entry>().names;
    } else if constexpr (origin.member != nowhere) {
      return Names{Member::name()};
    } else {
      return Names{};
    }
  }();

  static constexpr bool may_be_missing = [] {
    if constexpr (described) return described_entry<T, origin.entry>().optional;
    return false;
  }();

  /// Whether it is a data member, and not a getter and a setter.
  static constexpr bool is_member = [] {
    if constexpr (described) {
      return std::is_same_v<decltype(described_entry<T, origin.entry>().set), Direct>;
    }
    return true;
  }();

  /// Whether it is a member that takes no reference, as one of a packed struct.
  static constexpr bool copied = [] {
    if constexpr (is_member && !origin.skipped) return Place::Access::copied;
    return false;
  }();

  /// Whether `get` on a mutable object gives the member itself; if not, write through `set`.
  static constexpr bool direct = is_member && !copied;

  template <class Object>
  [[gnu::always_inline]] static constexpr decltype(auto) get(Object& object) {
    if constexpr (is_member) {
      return Place::Access::get(object);
    } else {
      return detail::call_on(described_entry<T, origin.entry>().get, object);
    }
  }

  template <class Content>
  static constexpr void set(T& object, Content&& content) {
    if constexpr (direct) {
      get(object) = std::forward<Content>(content);
    } else if constexpr (copied) {
      static_assert(!Place::Access::is_const,
                    "statekit: a const field cannot be read into; drop the const, skip() the "
                    "field or specialise statekit::adapt<T>");
      if constexpr (!Place::Access::is_const) Place::Access::set(object, content);
    } else {
      detail::call_on(described_entry<T, origin.entry>().set, object,
                      std::forward<Content>(content));
    }
  }
};

template <class F>
struct ContentOf {
  using Got = std::remove_cvref_t<decltype(F::get(std::declval<const typename F::Owner&>()))>;
  using type =
      std::conditional_t<std::is_same_v<Got, std::string_view> && !F::is_member, std::string, Got>;
};

/// The type that a field is stored as.
template <class F>
using content_t = typename ContentOf<typename F::Own>::type;

}  // namespace statekit::detail
