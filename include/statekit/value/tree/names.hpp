// names.hpp: the parts of a tree that have dotted names, and how those are spelled.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "statekit/value/value.hpp"
#include "statekit/value/walk/note.hpp"

namespace statekit::detail {

/// The number that `text` spells in the one usual way, if it does.
std::optional<std::size_t> parse_index(std::string_view text);

inline bool is_branch(const Value& value) {
  return includes(keyed_kinds | kind_set(Kind::List, Kind::Tuple), value.kind()) &&
         value.size() != 0;
}

/// Whether a field of the record of a subclass of `dict` is the entry of its name once more. It
/// looks at no tensor's elements, and inside a ref, which may recur, at no more than `effort`.
bool repeats_entry(const Value& field, const Value& entry, std::size_t* effort = nullptr);

/// The record of a subclass of `dict` as a dict: its entries, then the fields that do not repeat
/// one. Any other value is itself, as is such a record if a field and an entry disagree.
Value entries_or_self(const Value& value);

/// An enum member as a part of a dotted key.
std::string member_in_key(const Value& member);

/// Any key as a part of a dotted name.
std::string key_text(const Value& key);

/// The attribute in which torch's state dict has its modules' versions. It is no part of the
/// content.
inline constexpr std::string_view versions_attribute = "_metadata";

inline constexpr KindSet branch_kinds =
    keyed_kinds | kind_set(Kind::List, Kind::Tuple, Kind::Slice);

/// The keys and values inside a container, and then its attributes. A leaf has none. A slice is
/// one, unless it holds more than single values.
std::vector<Value::Item> children_of(const Value& node);

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/value/tree/names.ipp"
#endif
