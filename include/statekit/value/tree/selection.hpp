// selection.hpp: the part of a tree that a dotted name stands for, with the versions that torch
// keeps of it.
#pragma once

#include <algorithm>
#include <cstddef>
#include <numeric>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/value/tree/names.hpp"

namespace statekit::detail {

/// The versions of a state dict's modules, by their names.
inline Value versions_of(const Value& node) {
  Value versions = Value::dict();
  for (const auto& [name, attribute] : attributes_of(node)) {
    if (node.kind() != Kind::Dict || name != versions_attribute || attribute.kind() != Kind::Dict)
      continue;
    for (const auto& [module, about] : attribute.items()) {
      if (module.kind() == Kind::Str) versions.set(module, about);
    }
  }
  return versions;
}

inline Value as_state_dict(const Value& items, const Value& versions) {
  if (versions.size() == 0) return items;
  Value note = Value::dict({{note_key::type, "collections.OrderedDict"}});
  const Value ordered = with_note(versions, note);
  note.set(note_key::attributes, Value::dict({{versions_attribute, ordered}}));
  return with_note(items, note);
}

/// Adds to `found` the items of `named` whose keys go on from `name` with a dot, under the rest.
inline Value items_under(std::string_view name, const Value& named, Value found = Value::dict()) {
  const std::string start = concat(name, ".");
  for (const auto& [key, value] : named.items()) {
    const auto text = key.as<std::string_view>();
    if (text.starts_with(start)) found.set(text.substr(start.size()), value);
  }
  return found;
}

/// How many characters must be added, removed or replaced to make one text of the other.
inline std::size_t edit_distance(std::string_view left, std::string_view right) {
  std::vector<std::size_t> row(right.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : left) {
    std::size_t diagonal = row[0]++;
    for (std::size_t at = 1; at < row.size(); ++at) {
      const std::size_t replaced = diagonal + (letter != right[at - 1] ? 1 : 0);
      diagonal = std::exchange(row[at], std::min({replaced, row[at] + 1, row[at - 1] + 1}));
    }
  }
  return row.back();
}

[[noreturn, gnu::cold]] inline void refuse_name(std::string_view name, const Value& named) {
  constexpr std::size_t longest_compared = 200;
  std::vector<Value> names;
  double least = 0.51;  // The share of the longer name that may differ.
  const std::string_view wanted = name.substr(0, longest_compared);
  std::string hint;
  for (const auto& [key, value] : named.items()) {
    const std::string_view other = key.as<std::string_view>().substr(0, longest_compared);
    const double share = static_cast<double>(edit_distance(wanted, other)) /
                         static_cast<double>(std::max(wanted.size(), other.size()));
    if (share < least) hint = concat("did you mean ", repr(key), "?");
    least = std::min(least, share);
    names.push_back(key);
  }
  throw NotFoundError(ErrorDetails{
      .reason = concat("nothing is named ", quote(name)),
      .hint = hint.empty() ? "the names are " + repr(Value::list(std::move(names))) : hint});
}

inline Value select_part(Value node, std::string_view name) {
  while (true) {
    Value named = Value::dict();
    for (const auto& [key, child] : children_of(node)) named.set(key_text(key), child);
    if (const Value* found = named.find(name)) return *found;
    if (const Value below = items_under(name, named); below.size() != 0) {
      const Value versions = versions_of(node);
      const Value* own = versions.find(name);
      return as_state_dict(
          below,
          items_under(name, versions, own != nullptr ? Value::dict({{"", *own}}) : Value::dict()));
    }
    const auto items = named.items();
    const auto parent = std::find_if(items.begin(), items.end(), [&](const Value::Item& item) {
      return name.starts_with(concat(item.first.as<std::string_view>(), "."));
    });
    if (parent == items.end()) refuse_name(name, named);
    name.remove_prefix(parent->first.size() + 1);
    node = parent->second;
  }
}

}  // namespace statekit::detail
