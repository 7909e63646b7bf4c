// describe_checks.hpp: turns a mistake in a `describe` or an `adapt` into one compile error.
//
// Every member is optional, so one that is misspelt, private or of the wrong type would otherwise
// be ignored. C++ cannot list a class's members: only the likely misspellings are known.
#pragma once

#include <cstddef>
#include <string_view>
#include <tuple>
#include <type_traits>
#include <utility>

#include "statekit/reflect/describe.hpp"

namespace statekit::detail {

template <class T>
concept HasUpgrade = requires(Value& stored) { describe<T>::upgrade(stored, 0); };

template <class Customisation>
concept Specialised = !std::is_convertible_v<Customisation*, Unspecialised*>;

struct DescribeNames {
  // clang-format off
  int name, Name, type_name;
  int was, former_name, former_names;
  int fields, Fields, field, feilds, members;
  int dropped, droped, removed;
  int version, Version, verison;
  int upgrade, Upgrade, upgarde, migrate;
  int after_load, afterLoad, after_laod;
  int as_integer, asInteger;
  int validate, Validate, valdiate, verify;
  int subtypes, Subtypes, subtype, sub_types, subclasses;
  int enumerators, Enumerators, enumerator;
  int flags, Flags, flag, is_flags;
  // clang-format on
};

/// A name is ambiguous in this class if `Description` declares it, as whatever and however private.
template <class Description>
struct NameProbe : Description, DescribeNames {};

template <class Entry>
inline constexpr bool is_field_entry = false;
template <class Get, class Set>
inline constexpr bool is_field_entry<FieldDescription<Get, Set>> = true;
template <class Member>
inline constexpr bool is_field_entry<SkipDescription<Member>> = true;

template <class List, std::size_t... Index>
  requires(is_field_entry<std::remove_cv_t<std::tuple_element_t<Index, List>>> && ...)
void require_field_entries(const List& list, std::index_sequence<Index...> indices);

template <class Entry, class List>
constexpr bool lists_only(const List& list) {
  bool all = true;
  detail::for_each_listed(list, [&]<class Found>(const Found& /*found*/) {
    all = all && std::is_convertible_v<const Found&, Entry>;
  });
  return all;
}

template <class... Types>
void require_subtypes(subtypes<Types...>* list);

/// A hook that takes a temporary would edit a copy, and its result would be ignored.
template <class D>
concept EditsInPlace = requires(Value& stored) {
  requires std::is_void_v<decltype(D::upgrade(stored, 0))>;
  requires !requires { D::upgrade(std::move(stored), 0); };
};

template <class D, class T>
concept EditsAfterLoad = requires(T& object) {
  requires std::is_void_v<decltype(D::after_load(object))>;
  requires !requires { D::after_load(std::move(object)); };
};

#define STATEKIT_HAS(member) (!requires { &NameProbe<D>::member; })
#define STATEKIT_ABSENT_OR(member, ...) (!STATEKIT_HAS(member) || requires { __VA_ARGS__; })

template <class T, class D = describe<T>>
struct DescribeCheck {
  static constexpr bool name =
      STATEKIT_ABSENT_OR(name, std::bool_constant<std::string_view(D::name).empty()>());

  static constexpr bool former =
      STATEKIT_ABSENT_OR(was, std::enable_if_t<lists_only<std::string_view>(D::was)>()) &&
      STATEKIT_ABSENT_OR(dropped, std::enable_if_t<lists_only<std::string_view>(D::dropped)>());

  static constexpr bool fields = STATEKIT_ABSENT_OR(
      fields,
      detail::require_field_entries(
          *&D::fields, std::make_index_sequence<
                           std::tuple_size<std::remove_cv_t<decltype(D::fields)>>::value>()));

  static constexpr bool version =
      STATEKIT_ABSENT_OR(version, std::integral_constant<int, D::version>());

  static constexpr bool upgrade = !STATEKIT_HAS(upgrade) || EditsInPlace<D>;

  static constexpr bool after_load = !STATEKIT_HAS(after_load) || EditsAfterLoad<D, T>;

  static constexpr bool as_integer = STATEKIT_ABSENT_OR(
      as_integer, std::bool_constant<D::as_integer>(); requires std::is_enum_v<T>);

  static constexpr bool validate = STATEKIT_ABSENT_OR(
      validate, requires std::is_void_v<decltype(D::validate(std::declval<const T&>()))>);

  static constexpr bool subtypes =
      STATEKIT_ABSENT_OR(subtypes, detail::require_subtypes(std::declval<typename D::subtypes*>()));

  static constexpr bool enumerators = STATEKIT_ABSENT_OR(
      enumerators, std::enable_if_t<lists_only<EnumeratorDescription<T>>(D::enumerators)>());

  static constexpr bool flags = STATEKIT_ABSENT_OR(flags, std::bool_constant<D::flags>());

  // Beside the right name, a likely misspelling is taken for a helper.
  // clang-format off
  static constexpr bool spelling =
      (STATEKIT_HAS(name) || !(STATEKIT_HAS(Name) || STATEKIT_HAS(type_name))) &&
      (STATEKIT_HAS(was) || !(STATEKIT_HAS(former_name) || STATEKIT_HAS(former_names))) &&
      (STATEKIT_HAS(fields) || !(STATEKIT_HAS(Fields) || STATEKIT_HAS(field) ||
                                 STATEKIT_HAS(feilds) || STATEKIT_HAS(members))) &&
      (STATEKIT_HAS(dropped) || !(STATEKIT_HAS(droped) || STATEKIT_HAS(removed))) &&
      (STATEKIT_HAS(version) || !(STATEKIT_HAS(Version) || STATEKIT_HAS(verison))) &&
      (STATEKIT_HAS(upgrade) || !(STATEKIT_HAS(Upgrade) || STATEKIT_HAS(upgarde) ||
                                  STATEKIT_HAS(migrate))) &&
      (STATEKIT_HAS(after_load) || !(STATEKIT_HAS(afterLoad) || STATEKIT_HAS(after_laod))) &&
      (STATEKIT_HAS(as_integer) || !STATEKIT_HAS(asInteger)) &&
      (STATEKIT_HAS(validate) || !(STATEKIT_HAS(Validate) || STATEKIT_HAS(valdiate) ||
                                   STATEKIT_HAS(verify))) &&
      (STATEKIT_HAS(subtypes) || !(STATEKIT_HAS(Subtypes) || STATEKIT_HAS(subtype) ||
                                   STATEKIT_HAS(sub_types) || STATEKIT_HAS(subclasses))) &&
      (STATEKIT_HAS(enumerators) || !(STATEKIT_HAS(Enumerators) || STATEKIT_HAS(enumerator))) &&
      (STATEKIT_HAS(flags) || !(STATEKIT_HAS(Flags) || STATEKIT_HAS(flag) || STATEKIT_HAS(is_flags)));
  // clang-format on

  static constexpr bool passed = name && former && fields && version && upgrade && after_load &&
                                 as_integer && validate && subtypes && enumerators && flags &&
                                 spelling;
};

#undef STATEKIT_HAS
#undef STATEKIT_ABSENT_OR

template <class T>
concept WellAdapted = !Specialised<adapt<T>> || requires(const T& object) {
  requires !std::is_void_v<decltype(adapt<T>::get_state(object))>;
};

template <class T>
concept WellDescribed =
    WellAdapted<T> &&
    (!Specialised<describe<T>> || std::is_final_v<describe<T>> || DescribeCheck<T>::passed);

/// The compile error for a type that is not `WellDescribed`.
template <class T>
constexpr void explain_description() {
  static_assert(WellAdapted<T>, "statekit: adapt<T> needs static State get_state(const T&)");
  using Check = DescribeCheck<T>;
  static_assert(Check::name, "statekit: declare it as static constexpr std::string_view name");
  static_assert(Check::former,
                "statekit: was and dropped are static constexpr names, or arrays of names");
  static_assert(Check::fields,
                "statekit: declare it as static constexpr auto fields = "
                "std::tuple{field(\"name\", &T::member), ...}");
  static_assert(Check::version, "statekit: declare it as static constexpr int version");
  static_assert(Check::upgrade,
                "statekit: declare the hook as static void upgrade(Value& stored, int from)");
  static_assert(
      Check::validate,
      "statekit: declare the hook as static void validate(const T&), and throw to refuse");
  static_assert(Check::after_load, "statekit: declare the hook as static void after_load(T&)");
  static_assert(Check::as_integer,
                "statekit: declare it for an enum, as static constexpr bool as_integer");
  static_assert(Check::subtypes,
                "statekit: declare them as using subtypes = statekit::subtypes<A, B>");
  static_assert(Check::enumerators,
                "statekit: declare it as static constexpr std::array "
                "enumerators{enumerator(\"Name\", E::Name), ...}");
  static_assert(Check::flags, "statekit: declare it as static constexpr bool flags");
  static_assert(Check::spelling,
                "statekit: a member of describe<T> is misspelt; they are name, was, bases, fields, "
                "dropped, version, upgrade, after_load, validate, subtypes, enumerators, scan, "
                "flags and as_integer");
}

}  // namespace statekit::detail
