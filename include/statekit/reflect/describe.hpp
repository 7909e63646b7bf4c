// describe.hpp: what users write when automatic reflection is not enough.
#pragma once

#include <array>
#include <cstddef>
#include <stdexcept>
#include <string_view>
#include <tuple>
#include <type_traits>

#include "statekit/reflect/types/noted_classes.hpp"

namespace statekit {

class Value;

namespace detail {
struct Unspecialised {};
}  // namespace detail

/// Specialise to say more about a class or an enum. Every member is optional.
///
///   name         the stored name; by default the type's own, without scope or template arguments
///   was          a former name, or an array of them
///   bases        `bases<A, B>`: base classes, whose fields come first
///   fields       a tuple of `field` and `skip`; for an aggregate it amends the automatic list
///   dropped      the name, or an array of names, of removed fields whose tensors may be ignored
///   version      an int, 0 by default; newer stored versions are refused
///   upgrade      `void(Value& stored, int from)`, called when the stored version is older
///   validate     `void(const T&)`, called after every decode or conversion; throws to refuse
///   subtypes     `subtypes<A, B>`: the derived classes that a pointer to this class may hold
///   enumerators  an array of `enumerator`: those outside the scan, aliases and former names
///   flags        true for an enum whose members combine bitwise
template <class T>
struct describe : detail::Unspecialised {};

/// Specialise to store a type as another: `static State get_state(const T&)` and
/// `static T from_state(State)`, which throws to refuse.
template <class T>
struct adapt : detail::Unspecialised {};

template <class... Types>
struct subtypes {};

template <class... Types>
struct bases {};

namespace detail {

/// A current name and the former ones.
struct Names {
  static constexpr std::size_t max_former = 6;

  std::string_view current;
  std::array<std::string_view, max_former> former{};
  std::size_t former_count = 0;

  constexpr void add_former(std::string_view name) {
    if (former_count == max_former) throw std::length_error("statekit: at most 6 former names");
    former[former_count++] = name;
  }

  [[nodiscard]] constexpr bool has(std::string_view name) const {
    return name == current || was(name);
  }

  [[nodiscard]] constexpr bool was(std::string_view name) const {
    for (std::size_t index = 0; index < former_count; ++index) {
      if (former[index] == name) return true;
    }
    return false;
  }
};

/// Stands for the setter of a field that is a data member.
struct Direct {};

template <class Get, class Set>
struct FieldDescription {
  Names names;
  Get get;
  Set set;
  bool optional = false;

  /// Also reads the field from data that calls it `name`.
  [[nodiscard]] constexpr FieldDescription was(std::string_view name) const {
    FieldDescription amended = *this;
    amended.names.add_former(name);
    return amended;
  }

  /// Lets the field keep its default when the data lacks it, although it holds tensors.
  [[nodiscard]] constexpr FieldDescription may_be_missing() const {
    FieldDescription amended = *this;
    amended.optional = true;
    return amended;
  }
};

template <class Member>
struct SkipDescription {
  Member get;
};

template <class E>
struct EnumeratorDescription {
  Names names;
  E value;

  /// Also reads the enumerator from data that calls it `name`.
  [[nodiscard]] constexpr EnumeratorDescription was(std::string_view name) const {
    EnumeratorDescription amended = *this;
    amended.names.add_former(name);
    return amended;
  }
};

/// Calls `action` with each element of a tuple or an array, or with a lone element.
template <class List, class Action>
constexpr void for_each_listed(const List& list, Action action) {
  if constexpr (requires { std::tuple_size<List>::value; }) {
    std::apply([&](const auto&... element) { (action(element), ...); }, list);
  } else if constexpr (std::is_array_v<List> && !std::is_convertible_v<List, std::string_view>) {
    for (const auto& element : list) action(element);
  } else {
    action(list);
  }
}

}  // namespace detail

/// A field that is a data member.
template <class Member, class Class>
constexpr auto field(std::string_view name, Member Class::* member) {
  static_assert(!std::is_function_v<Member>,
                "statekit: a getter needs a setter: field(name, &T::getter, &T::setter)");
  static_assert(detail::notes_its_class<Member Class::*>);
  return detail::FieldDescription<Member Class::*, detail::Direct>{{name}, member, {}};
}

/// A field reached through two member functions, or two callables that take the object first.
template <class Getter, class Setter>
constexpr auto field(std::string_view name, Getter getter, Setter setter) {
  static_assert(detail::notes_its_class<Getter>);
  return detail::FieldDescription<Getter, Setter>{{name}, getter, setter};
}

/// Leaves a member, also a base's, out of the state.
template <class Member, class Class>
constexpr auto skip(Member Class::* member) {
  static_assert(detail::notes_its_class<Member Class::*>);
  return detail::SkipDescription<Member Class::*>{member};
}

/// Names a value of an enum. If the value has a name already, this one is an alias of it.
template <class E>
  requires std::is_enum_v<E>
constexpr auto enumerator(std::string_view name, E value) {
  return detail::EnumeratorDescription<E>{{name}, value};
}

}  // namespace statekit
