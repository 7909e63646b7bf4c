// flatten.ipp: flattens a tree, and nests dotted keys again.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/value/flatten.hpp"
#include "statekit/value/tree/nesting.hpp"

namespace statekit {

namespace detail {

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

}  // namespace detail

STATEKIT_FUNC Value flatten(const Value& tree, const Limits& limits) {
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

STATEKIT_FUNC Value unflatten(const Value& flat, const Limits& limits) {
  std::vector<detail::FlatEntry> entries;
  for (const auto& [key, value] : flat.items()) {
    detail::require_kind(key, detail::kind_set(Kind::Str), "a str as a dotted key");
    entries.push_back({key.as<std::string_view>(), &value});
  }
  detail::WalkContext context(detail::Activity::Converting, limits.max_depth);
  return detail::unflatten_entries(entries, context);
}

}  // namespace statekit
