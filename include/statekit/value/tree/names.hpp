// names.hpp: the parts of a tree that have dotted names, and how those are spelled.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <optional>
#include <span>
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

/// Whether it is the record of a tensor whose elements no dtype stands for, such as quantized
/// blocks. That has its type first, then a `shape` and its bytes as `data`, and counts as one leaf.
bool is_packed_tensor(const Value& value);

/// Calls `visit` with the keys and values inside a container, and then with its attributes. A leaf
/// has none. A slice is one, unless it holds more than single values.
template <class Visit>
void for_each_child(const Value& node, const Visit& visit) {
  if (includes(keyed_kinds, node.kind())) {
    if (is_packed_tensor(node)) return;
    const Value keyed = entries_or_self(node);
    for (const auto& [key, child] : keyed.items()) visit(key, child);
    for (const auto& [key, child] : attributes_of(node)) {
      if (node.kind() != Kind::Dict || key != versions_attribute) visit(key, child);
    }
  } else if (node.kind() == Kind::Slice) {
    const std::span<const Value> parts = node.elements();
    const auto holds_more = [](const Value& part) { return includes(branch_kinds, part.kind()); };
    if (std::none_of(parts.begin(), parts.end(), holds_more)) return;
    std::size_t index = 0;
    for (const char* key : {"start", "stop", "step"}) visit(Value(key), parts[index++]);
  } else if (includes(branch_kinds, node.kind())) {
    std::size_t index = 0;
    for (const Value& element : node.elements()) visit(Value(index++), element);
  }
}

std::size_t child_count(const Value& node);

inline bool has_children(const Value& node) { return child_count(node) != 0; }

std::vector<Value::Item> children_of(const Value& node);

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/value/tree/names.ipp"
#endif
