// nesting.ipp: the compiled part of nesting.hpp.
#pragma once

#include "statekit/value/tree/nesting.hpp"

namespace statekit::detail {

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

STATEKIT_FUNC Value unflatten_entries(const std::vector<FlatEntry>& entries, WalkContext& context) {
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

}  // namespace statekit::detail
