// fast_path.hpp: which types the fast path takes: those that hold no identity, and not themselves.
#pragma once

#include <cstddef>
#include <string>
#include <type_traits>
#include <utility>

#include "statekit/reflect/types/enum_tables.hpp"
#include "statekit/reflect/types/traits.hpp"

namespace statekit::detail {

struct FastPathFacts {
  bool is_written = false;
  /// Reading only assigns, with no setter or hook to run, so one that is given up can start again.
  bool is_read = false;
  /// It may be a part of a packed row: a number, a bool, or a record or an array of those.
  bool is_tabular = false;
  std::size_t depth = 0;    ///< The levels that every value of the type has.
  std::size_t parts = 1;    ///< The type and those inside it, each as often as it is named there.
  std::size_t symbols = 0;  ///< One for each record among them, and for each member of each enum.
  bool is_flat = true;      ///< Its only containers are arrays of numbers.
  /// Reading may show data to a user's code: an upgrade hook, a move, a comparison or a hash.
  bool calls_user = false;
};

template <class T, class... Enclosing>
constexpr FastPathFacts find_fast_path_facts();

/// `Enclosing` are the containers being looked into, so that recursive types end.
template <class T, class... Enclosing>
inline constexpr FastPathFacts fast_path_of = find_fast_path_facts<T, Enclosing...>();

/// The sum of the parts' facts, without a part of its own. `levels` are added to their depth.
template <class... Enclosing, class... Parts>
constexpr FastPathFacts joint_facts(std::size_t levels, TypeList<Parts...> /*parts*/) {
  FastPathFacts joint{true, true, true, 0, 0, 0};
  for (const FastPathFacts& part : {joint, fast_path_of<Parts, Enclosing...>...}) {
    joint = {joint.is_written && part.is_written,
             joint.is_read && part.is_read,
             joint.is_tabular && part.is_tabular,
             joint.depth > part.depth ? joint.depth : part.depth,
             joint.parts + part.parts,
             joint.symbols + part.symbols,
             joint.is_flat && part.is_flat,
             joint.calls_user || part.calls_user};
  }
  joint.depth += levels;
  return joint;
}

template <class T, std::size_t Index>
concept AssignableField =
    Field<T, Index>::direct &&
    std::is_same_v<decltype(Field<T, Index>::get(std::declval<T&>())), field_t<T, Index>&>;

/// A value that the fast path gives up on is got again, so a getter must not copy a container.
template <class T, std::size_t Index>
concept CheapField =
    Field<T, Index>::is_member || std::is_trivially_copyable_v<field_t<T, Index>> ||
    In<field_t<T, Index>, Category::Text> || DeclaresDepth<field_t<T, Index>> ||
    std::is_reference_v<decltype(Field<T, Index>::get(std::declval<const T&>()))>;

template <class... Parts>
constexpr bool are_made_by_default(TypeList<Parts...> /*parts*/) {
  return ((std::is_default_constructible_v<Parts> && std::is_move_constructible_v<Parts>) && ...);
}

/// A contiguous container of numbers that is written as a list or a tuple.
template <class T>
concept FastNumbers = DeclaresDepth<T> || (In<T, Category::Sequence> && NumberArray<T>);

template <class T>
inline constexpr Kind array_kind = includes(kinds_of<T>(), Kind::List) ? Kind::List : Kind::Tuple;

/// Such as a shape or a point. A file that has only these compiles no loops for long arrays.
template <class T>
concept FewNumbers = DeclaresDepth<T> || (FastNumbers<T> && is_fixed_array<T> && sizeof(T) < 128);

template <class T>
concept StandardSequence = In<T, Category::Sequence> && !Keyed<T> &&
                           requires(T& sequence) { sequence.pop_back(); } && InStandardLibrary<T>;

/// Its keys stay in their order, or are easy to put in the order of values.
template <class T>
concept StandardKeyed =
    In<T, Category::Set, Category::Map> && requires { typename T::node_type; } &&
    InStandardLibrary<T> &&
    (In<typename T::key_type, Category::Integer, Category::Text> || (Mapping<T> && !Unordered<T>));

template <class T, class Key = typename T::key_type>
concept KeyedByLibrary = In<Key, Category::Integer, Category::Text> &&
                         (std::is_same_v<typename T::key_compare, std::less<Key>> ||
                          std::is_same_v<typename T::key_compare, std::less<>> ||
                          (std::is_same_v<typename T::hasher, std::hash<Key>> &&
                           std::is_same_v<typename T::key_equal, std::equal_to<Key>>));

template <class T, class... Enclosing>
constexpr FastPathFacts find_fast_path_facts() {
  using enum Category;
  FastPathFacts facts;
  if constexpr (In<T, Bool, Integer, Float>) {
    facts = {true, true, true};
  } else if constexpr (In<T, Nothing, Blob, Text>) {
    facts = {true, !std::is_same_v<T, std::string_view>};
  } else if constexpr (In<T, Enum>) {
    facts = {true, !Hooked<T>, false, 0, 1, enum_members<T>.size()};
  } else if constexpr (FastNumbers<T>) {
    facts = {true, true, true, 1, 2};
  } else if constexpr (In<T, Record> && !std::is_polymorphic_v<T>) {
    facts = joint_facts<Enclosing...>(1, parts_of<T>());
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      facts.is_written = facts.is_written && (CheapField<T, Index> && ...);
      facts.is_read = facts.is_read && !Hooked<T> && (AssignableField<T, Index> && ...);
      facts.is_tabular =
          facts.is_tabular && facts.parts != 0 && (Field<T, Index>::is_member && ...);
    }(FieldIndices<T>());
    facts.calls_user |=
        HasUpgrade<T> || !(std::is_aggregate_v<T> || std::is_trivially_copyable_v<T>);
    ++facts.parts;
    ++facts.symbols;
  } else if constexpr (In<T, Tuple>) {
    facts = joint_facts<Enclosing...>(1, parts_of<T>());
    facts.is_tabular = facts.is_flat = false;
    ++facts.parts;
  } else if constexpr (In<T, Optional, Variant>) {
    facts = joint_facts<Enclosing...>(0, parts_of<T>());
    []<class... Parts>(FastPathFacts& outer, TypeList<Parts...> parts) {
      // One inside another may need a wrapper, depending on its value.
      if (((Transparent<Parts> || (In<T, Optional> && In<Parts, Nothing>)) || ...)) outer = {};
      outer.is_read = outer.is_read && are_made_by_default(parts);
    }(facts, parts_of<T>());
    facts.depth = 0;
    if (In<T, Variant>) {
      facts.is_tabular = false;
      facts.parts += 2;  // The record that may be put around it, and its label.
      ++facts.symbols;
    }
  } else if constexpr (is_fixed_array<T> && In<T, Sequence>) {
    facts = joint_facts<Enclosing...>(0, parts_of<T>());
    facts.depth = 1;
    facts.is_flat = false;
    ++facts.parts;
  } else if constexpr (StandardSequence<T> || StandardKeyed<T>) {
    if constexpr (!(std::is_same_v<T, Enclosing> || ...)) {
      facts = joint_facts<T, Enclosing...>(0, parts_of<T>());
      facts.is_read = facts.is_read && are_made_by_default(parts_of<T>());
      if constexpr (Keyed<T>) facts.calls_user |= !KeyedByLibrary<T>;
      facts.is_tabular = facts.is_tabular && requires(T& elements) { elements.data(); };
      facts.depth = 1;
      facts.is_flat = false;
      ++facts.parts;
    }
  }
  return facts;
}

template <class T>
concept WrittenFast = fast_path_of<T>.is_written;

template <class T>
concept ReadFast = fast_path_of<T>.is_read;

/// A record so small that a message of it alone is mostly a header and names.
template <class T>
concept FlatRecord = In<T, Category::Record> && WrittenFast<T> && fast_path_of<T>.is_flat &&
                     fast_path_of<T>.parts <= 32 && fast_path_of<T>.symbols <= 64;

template <class T>
concept TabularRecord = In<T, Category::Record> && fast_path_of<T>.is_tabular;

/// The sum of one fact over the parts before that at `index`.
template <class... Parts>
constexpr std::size_t sum_before(std::size_t index, std::size_t FastPathFacts::* fact,
                                 TypeList<Parts...> /*parts*/) {
  std::size_t sum = 0;
  [[maybe_unused]] std::size_t at = 0;
  ((sum += at++ < index ? fast_path_of<Parts>.*fact : 0), ...);
  return sum;
}

template <class T, std::size_t Index>
inline constexpr std::size_t parts_before = sum_before(Index, &FastPathFacts::parts, parts_of<T>());

template <class T, std::size_t Index>
inline constexpr std::size_t symbols_before =
    sum_before(Index, &FastPathFacts::symbols, parts_of<T>());

}  // namespace statekit::detail
