// nesting.hpp: puts the items back where they were in the state, by the paths that torch recorded.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/common/parse_context.hpp"
#include "statekit/formats/pickle/record_shapes.hpp"

namespace statekit::formats::detail::distributed {

using namespace pickle;  // NOLINT(*-using-namespace)

struct Placed {
  std::span<const Value> path;  ///< A str is the key of a dict, and an int the index of a list.
  Value value;
};

/// The container of `items`, whose paths agree before `level`. A gap in a list is None, as in
/// torch.
// NOLINTNEXTLINE(misc-no-recursion): the frames check the stack.
inline Value nested(const std::vector<const Placed*>& items, std::size_t level,
                    ParseContext& context) {
  if (items.size() == 1 && items[0]->path.size() == level) return items[0]->value;
  PathFrame frame(context);
  context.budget.charge(items.size() + 1, cost::pickled_container);
  Value positions = Value::dict();
  std::vector<std::vector<const Placed*>> groups;
  std::optional<Kind> kind;
  for (const Placed* item : items) {
    const Value* key = level < item->path.size() ? &item->path[level] : nullptr;
    if (key == nullptr || key->kind() != kind.value_or(key->kind())) {
      context.fail("expected one value here, found the paths of several");
    }
    kind = key->kind();
    if (kind == Kind::Str) {
      context.budget.charge(key->size());
    } else if (!int_within(*key, 0, INT32_MAX)) {
      context.fail(concat("expected a key or an index in a path, found ", kind_name(*kind)));
    }
    if (!positions.contains(*key)) {
      context.budget.charge(cost::pickled_record);
      positions.set(*key, groups.size());
      groups.emplace_back();
    }
    groups[positions.at(*key).as<std::size_t>()].push_back(item);
  }
  std::vector<Value::Item> entries;
  std::vector<Value> elements;
  for (const auto& [key, position] : positions.items()) {
    const std::vector<const Placed*>& group = groups[position.as<std::size_t>()];
    if (kind == Kind::Str) {
      frame.name_by(&name_value_key, &key);
      frame.at(0);
      entries.emplace_back(key, nested(group, level + 1, context));
      continue;
    }
    const auto index = key.as<std::size_t>();
    if (index >= elements.size()) {
      context.budget.charge(index + 1 - elements.size(), 2 * sizeof(Value));
      elements.resize(index + 1);
    }
    frame.at(index);
    elements[index] = nested(group, level + 1, context);
  }
  return kind == Kind::Int ? Value::list(std::move(elements)) : Value::dict(std::move(entries));
}

}  // namespace statekit::formats::detail::distributed
