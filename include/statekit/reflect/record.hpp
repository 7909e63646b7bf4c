// record.hpp: a record's fields, merged from its automatic members and its `describe`.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <typeinfo>
#include <utility>

#include "statekit/reflect/aggregate.hpp"
#include "statekit/reflect/category.hpp"
#include "statekit/reflect/symbol.hpp"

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
constexpr std::size_t automatic_count() {
  if constexpr (is_plain_aggregate<T>) {
    return member_count<T>;
  } else {
    return 0;
  }
}

template <class T>
constexpr std::size_t described_count() {
  if constexpr (HasFields<T>) {
    return std::tuple_size_v<std::remove_cv_t<decltype(describe<T>::fields)>>;
  } else {
    return 0;
  }
}

/// An entry amends the member that it points to or, if it has a getter, the member of its name.
template <class T, std::size_t Entry, std::size_t Member>
constexpr bool entry_amends() {
  constexpr const auto& entry = described_entry<T, Entry>();
  if constexpr (!std::is_member_object_pointer_v<decltype(entry.get)>) {
    return entry.names.current == member_name<T, Member>.view();
  } else if constexpr (std::is_same_v<std::remove_cvref_t<decltype(shell<T>.object.*entry.get)>,
                                      std::remove_cvref_t<decltype(detail::member_at<Member>(
                                          shell<T>.object))>>) {
    return std::addressof(shell<T>.object.*entry.get) ==
           std::addressof(detail::member_at<Member>(shell<T>.object));
  } else {
    return false;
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
};

template <class T>
inline constexpr auto field_origins = []<std::size_t... Entry>(std::index_sequence<Entry...>) {
  constexpr std::size_t members = automatic_count<T>();
  const std::array<FieldOrigin, sizeof...(Entry)> entries{
      origin_of_entry<T, Entry>(std::make_index_sequence<members>())...};
  FieldOrigins<members + sizeof...(Entry)> merged;
  for (; merged.size < members; ++merged.size) merged.items[merged.size].member = merged.size;
  for (const FieldOrigin& entry : entries) {
    if (entry.member != nowhere) {
      merged.items[entry.member] = entry;
    } else if (!entry.skipped) {
      merged.items[merged.size++] = entry;
    }
  }
  decltype(merged) sorted;
  for (const bool skipped : {false, true}) {
    sorted.field_count = sorted.size;
    for (std::size_t at = 0; at < merged.size; ++at) {
      if (merged.items[at].skipped == skipped) sorted.items[sorted.size++] = merged.items[at];
    }
  }
  return sorted;
}(std::make_index_sequence<described_count<T>()>());

template <class T>
inline constexpr std::size_t field_count = field_origins<T>.field_count;

template <class T>
using FieldIndices = std::make_index_sequence<field_count<T>>;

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

/// Field `Index` of `T`.
template <class T, std::size_t Index>
struct Field {
  static constexpr FieldOrigin origin = field_origins<T>.items[Index];
  static constexpr bool described = origin.entry != nowhere && !origin.skipped;

  static constexpr Names names = [] {
    if constexpr (described) {
      return described_entry<T, origin.entry>().names;
    } else {
      return Names{member_name<T, origin.member>.view()};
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

template <class T, std::size_t Index>
struct FieldType {
  using Got = std::remove_cvref_t<decltype(Field<T, Index>::get(std::declval<const T&>()))>;
  using type = std::conditional_t<std::is_same_v<Got, std::string_view> && !Field<T, Index>::direct,
                                  std::string, Got>;
};

template <class T, std::size_t Index>
using field_t = typename FieldType<T, Index>::type;

template <class T>
inline constexpr auto field_names = []<std::size_t... Index>(std::index_sequence<Index...>) {
  return std::array<std::string_view, sizeof...(Index)>{Field<T, Index>::names.current...};
}(FieldIndices<T>());

template <std::size_t Size>
constexpr bool all_distinct(const std::array<std::string_view, Size>& names) {
  for (std::size_t first = 0; first < Size; ++first) {
    for (std::size_t second = 0; second < first; ++second) {
      if (names[first] == names[second]) return false;
    }
  }
  return true;
}

template <class T>
inline constexpr int version_of = []() -> int {
  if constexpr (requires { describe<T>::version; }) {
    static_assert(describe<T>::version >= 0, "statekit: a version cannot be negative");
    return describe<T>::version;
  }
  return 0;
}();

template <class T>
inline constexpr auto record_text = [] {
  static_assert(all_distinct(field_names<T>),
                "statekit: two fields have one name; rename one in statekit::describe<T>::fields");
  constexpr auto version = static_cast<std::uint64_t>(version_of<T>);
  FixedText<symbol_size(type_name<T>, version, field_names<T>)> text;
  write_symbol(text.characters.data(), type_name<T>, version, field_names<T>);
  return text;
}();

/// The record's schema, built at compile time.
template <class T>
inline constexpr Symbol record_symbol = make_symbol(record_text<T>.view(), true);

/// Whether an object whose dynamic type is exactly `T` can be stored.
template <class T>
concept Concrete = !std::is_abstract_v<T> && (HasFields<T> || !HasSubtypes<T>);

template <class List, class... Pending>
struct Family {
  using type = List;
};

template <class List, class Subtypes, class... Pending>
struct FamilyWith;

template <class List, class... Subtypes, class... Pending>
struct FamilyWith<List, subtypes<Subtypes...>, Pending...> : Family<List, Subtypes..., Pending...> {
};

template <class T>
struct SubtypesOf {
  using type = subtypes<>;
};

template <HasSubtypes T>
struct SubtypesOf<T> {
  static_assert(std::has_virtual_destructor_v<T>,
                "statekit: a class with subtypes needs a virtual destructor");
  using type = typename describe<T>::subtypes;
};

template <class... Found, class Next, class... Pending>
struct Family<TypeList<Found...>, Next, Pending...>
    : FamilyWith<std::conditional_t<Concrete<Next> && !(std::is_same_v<Next, Found> || ...),
                                    TypeList<Found..., Next>, TypeList<Found...>>,
                 typename SubtypesOf<Next>::type, Pending...> {};

template <class T>
struct StoredAs {
  using type = T;
};

template <In<Category::Adapted> T>
struct StoredAs<T> : StoredAs<state_t<T>> {};

/// The type whose name a `T` is stored under.
template <class T>
using stored_as_t = typename StoredAs<T>::type;

template <class T, class... Members>
constexpr TypeList<Members...> checked_family(TypeList<Members...> members) {
  if constexpr (HasSubtypes<T>) {
    static_assert((std::is_convertible_v<Members*, T*> && ...),
                  "statekit: describe<T>::subtypes lists a class that does not derive from T");
    static_assert((In<stored_as_t<Members>, Category::Record> && ...),
                  "statekit: a subtype is told by its record's name; give each one "
                  "statekit::describe<T>::fields (even std::tuple{}), or adapt it to a struct");
    static_assert(all_distinct(std::array<std::string_view, sizeof...(Members)>{
                      type_name<stored_as_t<Members>>...}),
                  "statekit: two subtypes have one name; give one a statekit::describe<T>::name");
  }
  return members;
}

/// The concrete types among `T` and its subtypes at any depth.
template <class T>
inline constexpr auto family_of = detail::checked_family<T>(typename Family<TypeList<>, T>::type{});

/// Calls `action` with `object` as its dynamic type; false if that is not in the family of `T`.
template <class T, class Action>
bool with_dynamic_type(T& object, Action&& action) {
  if constexpr (std::is_polymorphic_v<T>) {
    const auto attempt = [&]<class Member>(Member* /*type*/) {
      using Qualified = std::conditional_t<std::is_const_v<T>, const Member, Member>;
      if (typeid(object) != typeid(Member)) return false;
      action(dynamic_cast<Qualified&>(object));
      return true;
    };
    return [&]<class... Members>(TypeList<Members...>) {
      return (attempt(static_cast<Members*>(nullptr)) || ...);
    }(family_of<std::remove_const_t<T>>);
  } else {
    action(object);
    return true;
  }
}

}  // namespace statekit::detail
