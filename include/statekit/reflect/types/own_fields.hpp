// own_fields.hpp: the fields that a class has of itself, from its members and its `describe`.
#pragma once

#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "statekit/reflect/types/aggregate_parts.hpp"
#include "statekit/reflect/types/category.hpp"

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
  if constexpr (is_plain_aggregate<T>) {
    return member_count<T>;
  } else if constexpr (!Aggregate<T>) {
    return 0;
  } else if constexpr (own_member_count<T> <= (0U + ... + MemberOf<getter_t<T, Entry>, T>)) {
    return 0;
  } else {
    return has_reachable_members<T>(aggregate_bases_t<T>()) ? own_member_count<T> : 0;
  }
}

/// The members that are found automatically.
template <class T>
inline constexpr std::size_t automatic_count =
    count_automatic<T>(std::make_index_sequence<described_count<T>()>());

template <class T, std::size_t Member, class Pointer>
constexpr bool points_to_member([[maybe_unused]] Pointer pointer) {
  if constexpr (std::is_same_v<
                    std::remove_cvref_t<decltype(shell<T>.object.*pointer)>,
                    std::remove_cvref_t<decltype(detail::member_at<Member>(shell<T>.object))>>) {
    return std::addressof(shell<T>.object.*pointer) ==
           std::addressof(detail::member_at<Member>(shell<T>.object));
  } else {
    return false;
  }
}

/// An entry amends the member that it points to or, if it has a getter, the member of its name.
template <class T, std::size_t Entry, std::size_t Member>
constexpr bool entry_amends() {
  constexpr const auto& entry = described_entry<T, Entry>();
  if constexpr (std::is_member_object_pointer_v<decltype(entry.get)>) {
    return detail::points_to_member<T, Member>(entry.get);
  } else {
    return entry.names.current == member_name<T, Member>.view();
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

/// A plain aggregate's fields are in the order of its members. Any other's are in that of its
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
      if (is_plain_aggregate<T> || ((entries[Entry].member != next_member) && ...))
        merged.add({.member = next_member});
    }
  };
  if (is_plain_aggregate<T>) add_members_before(members);
  for (const FieldOrigin& entry : entries) {
    if (entry.member != nowhere && is_plain_aggregate<T>) {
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

/// A field, or past the last of those a skipped member.
template <class T, std::size_t Index>
struct OwnField {
  using Owner = T;
  using Own = OwnField;
  /// The direct base, or the class itself, that it is reached through.
  using Via = T;

  static constexpr FieldOrigin origin = field_origins<T>.items[Index];
  static constexpr bool described = origin.entry != nowhere && !origin.skipped;
  /// Whether the type's `describe` says nothing of it, and would have left it out of older data.
  static constexpr bool added = origin.entry == nowhere && !is_plain_aggregate<T>;

  static constexpr Names names = [] {
    if constexpr (described) {
      return described_entry<T, origin.entry>().names;
    } else if constexpr (origin.member != nowhere) {
      return Names{member_name<T, origin.member>.view()};
    } else {
      return Names{};
    }
  }();

  static constexpr bool may_be_missing = [] {
    if constexpr (described) return described_entry<T, origin.entry>().optional;
    return false;
  }();

  /// Whether `get` on a mutable object gives the member itself; if not, write through `set`.
  static constexpr bool direct = [] {
    if constexpr (described) {
      return std::is_same_v<decltype(described_entry<T, origin.entry>().set), Direct>;
    }
    return true;
  }();

  template <class Object>
  [[gnu::always_inline]] static constexpr decltype(auto) get(Object& object) {
    if constexpr (described) {
      return detail::call_on(described_entry<T, origin.entry>().get, object);
    } else {
      return detail::member_at<origin.member>(object);
    }
  }

  template <class Content>
  static constexpr void set(T& object, Content&& content) {
    if constexpr (direct) {
      get(object) = std::forward<Content>(content);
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
      std::conditional_t<std::is_same_v<Got, std::string_view> && !F::direct, std::string, Got>;
};

/// The type that a field is stored as.
template <class F>
using content_t = typename ContentOf<typename F::Own>::type;

}  // namespace statekit::detail
