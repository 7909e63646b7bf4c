// describe.hpp: what users write when automatic reflection is not enough.
#pragma once

#include <string_view>
#include <tuple>
#include <type_traits>

#include "statekit/reflect/types/descriptions.hpp"

namespace statekit {

class Value;

namespace detail {
struct Unspecialised {};

/// What `adapt` is unless it is specialised, so that no specialisation competes with these.
template <class T>
struct BuiltInAdapter : Unspecialised {};
}  // namespace detail

/// Specialise to say more about a class or an enum. Every member is optional.
///
/// - `name`: the stored name; by default the type's own, without scope or template arguments
/// - `was`: a former name, or an array of them
/// - `bases`: `bases<A, B>`: base classes, whose fields come first
/// - `fields`: a tuple of `field` and `skip`; for an aggregate it amends the automatic list
/// - `dropped`: the name, or an array of names, of removed fields whose tensors may be ignored
/// - `version`: an int, 0 by default; newer stored versions are refused
/// - `upgrade`: `void(Value& stored, int from)`, called when the stored version is older
/// - `after_load`: `void(T&)`, called after every decode or conversion, before `validate`
/// - `validate`: `void(const T&)`, called after every decode or conversion; throws to refuse
/// - `subtypes`: `subtypes<A, B>`: the derived classes that a pointer to this class may hold
/// - `enumerators`: an array of `enumerator`: those outside the scan, aliases and former names
/// - `scan`: `std::pair{lowest, highest}`: the values among which enumerators are looked for
/// - `flags`: true for an enum whose members combine bitwise
/// - `as_integer`: true for an enum that is stored as its number, and may have any value
template <class T>
struct describe : detail::Unspecialised {};

/// Specialise to store a type as another: `static State get_state(const T&)` and
/// `static T from_state(State)`, which throws to refuse.
template <class T>
struct adapt : detail::BuiltInAdapter<T> {};

/// For a `describe`: the derived classes that a pointer to the class may hold.
template <class... Types>
struct subtypes {};

/// For a `describe`: the base classes, whose fields are stored first.
template <class... Types>
struct bases {};

/// A field that is a data member, for the `fields` of a `describe`. Calls on the result say more:
///
/// - `.was(name)` also reads it from data that has this former name.
/// - `.required()` makes it an error for the data to lack it.
/// - `.may_be_missing()` lets the data lack it, although it holds tensors.
/// - `.doc(text)` gives its attribute in Python a docstring.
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
/// `.was(name)` on the result adds a former name.
template <class E>
  requires std::is_enum_v<E>
constexpr auto enumerator(std::string_view name, E value) {
  return detail::EnumeratorDescription<E>{{name}, value};
}

}  // namespace statekit
