// flatten.hpp: between a tree and one dict with dotted keys, as checkpoints have them.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/core/limits.hpp"
#include "statekit/value/value.hpp"
#include "statekit/value/walk/note.hpp"

namespace statekit {
namespace detail {

/// The number that `text` spells in the one usual way, if it does.
inline std::optional<std::size_t> parse_index(std::string_view text) {
  std::size_t index = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), index);
  const bool plain = error == std::errc() && end == text.data() + text.size();
  return plain && (text[0] != '0' || text.size() == 1) ? std::optional(index) : std::nullopt;
}

inline bool is_branch(const Value& value) {
  return includes(keyed_kinds | kind_set(Kind::List, Kind::Tuple), value.kind()) &&
         value.size() != 0;
}

/// Whether a field of the record of a subclass of `dict` is the entry of its name once more. It
/// looks at no more than `effort` allows, and at no tensor's elements, as the record may recur.
inline bool repeats_entry(const Value& field, const Value& entry, std::size_t& effort) {
  const Value& ours = ValueAccess::target(field);
  const Value& theirs = ValueAccess::target(entry);
  if (ValueAccess::same_bits(ours, theirs) || field.same_ref(entry)) return true;
  if (ours.kind() != theirs.kind() || includes(keyed_kinds, ours.kind())) return false;
  if (ours.kind() == Kind::Tensor)
    return same_view(ValueAccess::boxed<Tensor>(ours), ValueAccess::boxed<Tensor>(theirs));
  const bool has_elements = includes(element_kinds, ours.kind());
  const bool is_text = ours.kind() == Kind::Str || ours.kind() == Kind::Bytes;
  const std::size_t size = has_elements ? ours.size() : is_text ? ours.size() / 64 : 0;
  if (size >= effort) return false;
  effort -= size + 1;
  if (!has_elements) return ours == theirs;
  return std::equal(ours.elements().begin(), ours.elements().end(), theirs.elements().begin(),
                    theirs.elements().end(), [&](const Value& left, const Value& right) {
                      return repeats_entry(left, right, effort);
                    });
}

inline bool repeats_entry(const Value& field, const Value& entry) {
  std::size_t effort = 256;
  return repeats_entry(field, entry, effort);
}

/// The record of a subclass of `dict` as a dict: its entries, then the fields that do not repeat
/// one. Any other value is itself, as is such a record if a field and an entry disagree.
inline Value entries_or_self(const Value& value) {
  const Value* entries = value.kind() == Kind::Record ? entries_of(value) : nullptr;
  if (entries == nullptr) return value;
  Value merged = *entries;
  for (const auto& [name, field] : value.items()) {
    if (&field == entries) continue;
    const Value* entry = entries->find(name);
    if (entry != nullptr && !repeats_entry(field, *entry)) return value;
    if (entry == nullptr) merged.set(name, field);
  }
  return merged;
}

/// An enum member as a part of a dotted key.
inline std::string member_in_key(const Value& member) {
  const Value* value = value_of_member(member);
  if (value != nullptr && value->kind() == Kind::Int)
    return to_text(ValueAccess::integer(ValueAccess::target(*value)));
  const bool is_text = value != nullptr && value->kind() == Kind::Str;
  return std::string(is_text ? value->as<std::string_view>() : member.member_name());
}

inline void flatten_into(Value& flat, std::string& key, const Value& given, ValueSource& source) {
  ReadContext& context = source.context();
  const Value value = entries_or_self(given);
  if (!is_branch(value)) {
    const std::size_t before = flat.size();
    context.charge(1, key.size() + 4 * sizeof(Value));
    flat.set(std::string_view(key).substr(1), value);
    if (flat.size() == before)
      context.misfit("distinct dotted keys", concat(quote(key.substr(1)), " twice"));
    return;
  }
  const auto flatten_children = [&] {
    const std::size_t length = key.size();
    const bool keyed = includes(keyed_kinds, value.kind());
    PathFrame frame(context);
    for (std::size_t index = 0; index < value.size(); ++index) {
      const Value name = keyed ? value.items()[index].first : Value(index);
      frame.name_by(&name_value_key, &name);
      frame.at(index);
      key += '.';
      if (name.kind() == Kind::Str) {
        key += name.as<std::string_view>();
      } else if (name.kind() == Kind::Int) {
        key += to_text(ValueAccess::integer(ValueAccess::target(name)));
      } else if (name.kind() == Kind::Enum) {
        key += member_in_key(name);
      } else {
        context.misfit("a str, an int or an enum member as a key", kind_name(name.kind()));
      }
      flatten_into(flat, key, keyed ? value.items()[index].second : value.elements()[index],
                   source);
      key.resize(length);
    }
  };
  // Going through the source charges the budget for refs that repeat.
  source.rewind(&given);
  source.through_markers([&] {
    if (value.kind() == given.kind()) return flatten_children();
    source.rewind(entries_of(given));
    source.through_markers(flatten_children);
  });
}

struct FlatEntry {
  std::string_view rest;  ///< What is left of the key.
  const Value* value;
  bool ends = false;  ///< The key has no parts left, not even an empty one.
};

/// The entries by the first part of their keys, in the order met.
inline std::vector<std::pair<std::string_view, std::vector<FlatEntry>>> group_by_first_part(
    const std::vector<FlatEntry>& entries) {
  std::vector<std::pair<std::string_view, std::vector<FlatEntry>>> groups;
  HashIndex index;
  const std::uint64_t seed = hash_seed(entries.data());
  for (const FlatEntry& entry : entries) {
    const std::size_t dot = entry.rest.find('.');
    const std::string_view part = entry.rest.substr(0, dot);
    const std::uint64_t hash = hash_text(part, seed);
    std::size_t at =
        index.find(hash, [&](std::size_t group) { return groups[group].first == part; });
    if (at == HashIndex::absent) {
      at = groups.size();
      index.insert(hash, at);
      groups.emplace_back(part, std::vector<FlatEntry>());
    }
    const bool ends = dot == std::string_view::npos;
    groups[at].second.push_back({ends ? "" : entry.rest.substr(dot + 1), entry.value, ends});
  }
  return groups;
}

inline Value unflatten_entries(const std::vector<FlatEntry>& entries, WalkContext& context) {
  for (const FlatEntry& entry : entries) {
    if (!entry.ends) continue;
    if (entries.size() == 1) return *entry.value;
    context.fail("expected a value or keys below it, found both");
  }
  std::vector<Value::Item> items;
  PathFrame frame(context);
  const auto groups = group_by_first_part(entries);
  bool is_list = !groups.empty();
  for (const auto& [part, below] : groups) {
    frame.name_by(&part);
    frame.at(0);
    items.emplace_back(part, unflatten_entries(below, context));
    is_list = is_list && parse_index(part).value_or(groups.size()) < groups.size();
  }
  if (!is_list) return Value::dict(std::move(items));
  std::vector<Value> elements(items.size());
  for (std::size_t at = 0; at < items.size(); ++at) {
    elements[parse_index(groups[at].first).value_or(0)] = std::move(items[at].second);
  }
  return Value::list(std::move(elements));
}

}  // namespace detail

/// The leaves of nested dicts, records, lists and tuples, under keys such as `layers.3.weight`. An
/// empty container is a leaf. Keys that are no str, int or enum member, or that collide, are a
/// `ConversionError`.
inline Value flatten(const Value& tree, const Limits& limits = {}) {
  Value flat = Value::dict();
  detail::require_kind(tree, detail::keyed_kinds | detail::kind_set(Kind::List, Kind::Tuple),
                       "a dict, record, list or tuple");
  if (detail::entries_or_self(tree).size() == 0) return flat;
  const LoadOptions options{.limits = limits};
  detail::ReadContext context(detail::Activity::Converting, options, 0);
  detail::ValueSource source(context, tree);
  std::string key;
  detail::flatten_into(flat, key, tree, source);
  return flat;
}

/// Nested dicts from dotted keys. Keys that are exactly `0` to `n - 1` make a list.
inline Value unflatten(const Value& flat, const Limits& limits = {}) {
  std::vector<detail::FlatEntry> entries;
  for (const auto& [key, value] : flat.items()) {
    detail::require_kind(key, detail::kind_set(Kind::Str), "a str as a dotted key");
    entries.push_back({key.as<std::string_view>(), &value});
  }
  detail::WalkContext context(detail::Activity::Converting, limits.max_depth);
  return detail::unflatten_entries(entries, context);
}

}  // namespace statekit
