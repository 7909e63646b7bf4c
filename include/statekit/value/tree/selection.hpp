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

/// All that `name` stands for: what has that name, the outermost first, and then dicts of the flat
/// keys that go on from it. `{"a": {"b": 1}, "a.c": 2}` has two for `a`. None is an error.
inline std::vector<Value> parts_named(const Value& tree, std::string_view name) {
  std::vector<Value> parts;
  std::ptrdiff_t exact = 0;
  std::vector<std::pair<Value, std::string_view>> places;  // Each with what is left of the name.
  places.emplace_back(tree, name);
  // Shared dicts could give each way of splitting the name a place of its own.
  constexpr std::size_t most_detours = 64;
  const auto dots = static_cast<std::size_t>(std::count(name.begin(), name.end(), '.'));
  for (std::size_t at = 0; at < places.size(); ++at) {
    if (at > dots + most_detours) {
      throw ConversionError(concat("expected at most ", most_detours, " ways to split ",
                                   quote(name), " into keys, found more"));
    }
    const Value node = places[at].first;
    const std::string_view rest = places[at].second;
    Value named = Value::dict();
    for (const auto& [key, child] : children_of(node)) named.set(key_text(key), child);
    if (const Value* found = named.find(rest)) parts.insert(parts.begin() + exact++, *found);
    if (const Value below = items_under(rest, named); below.size() != 0) {
      const Value versions = versions_of(node);
      const Value* own = versions.find(rest);
      const Value first = own != nullptr ? Value::dict({{"", *own}}) : Value::dict();
      parts.push_back(as_state_dict(below, items_under(rest, versions, first)));
    }
    for (const auto& [key, child] : named.items()) {
      const auto text = key.as<std::string_view>();
      if (rest.size() > text.size() && rest.starts_with(text) && rest[text.size()] == '.')
        places.emplace_back(child, rest.substr(text.size() + 1));
    }
    if (parts.empty() && at + 1 == places.size()) refuse_name(rest, named);
  }
  return parts;
}

/// The first part. If that is a dict, the items of the other dicts join it.
inline Value select_part(const Value& tree, std::string_view name) {
  std::vector<Value> parts = parts_named(tree, name);
  const auto is_other = [](const Value& part) { return part.kind() != Kind::Dict; };
  if (!is_other(parts[0])) std::erase_if(parts, is_other);
  if (parts.size() == 1 || is_other(parts[0])) return parts[0];
  Value items = Value::dict();
  Value named = Value::dict();
  Value versions = Value::dict();
  for (const Value& part : parts) {
    for (const auto& [key, child] : children_of(part)) {
      const std::string text = key_text(key);
      if (const Value* earlier = named.find(text); earlier == nullptr) {
        items.set(key, child);
        named.set(text, child);
      } else if (!repeats_entry(*earlier, child)) {
        throw ConversionError(concat("expected distinct dotted keys, found ",
                                     quote(concat(name, ".", text)), " twice"));
      }
    }
    const Value own = versions_of(part);
    for (const auto& [module, about] : own.items()) versions.set(module, about);
  }
  return as_state_dict(items, versions);
}

}  // namespace statekit::detail
