// inspect.ipp: counts, selects and compares.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/core/base/progress_tracker.hpp"
#include "statekit/value/inspect.hpp"
#include "statekit/value/tree/leaf_comparison.ipp"
#include "statekit/value/tree/named_parts.hpp"
#include "statekit/value/tree/selection.hpp"

namespace statekit {

STATEKIT_FUNC Totals totals(const Value& tree) {
  const detail::Listing::Count all = detail::Listing(tree).totals_of(tree);
  return {all.leaves, all.tensors, all.elements, all.bytes};
}

STATEKIT_FUNC Value select(const Value& tree, std::string_view name) {
  return detail::select_part(tree, name);
}

STATEKIT_FUNC std::vector<Difference> diff(const Value& before, const Value& after,
                                           const DiffOptions& options) {
  using namespace detail;  // NOLINT(*-using-namespace)
  Listing old_listing(before, options.limits);
  Listing fresh_listing(after, options.limits);
  NamedParts old(old_listing, "(root)", &after);
  NamedParts fresh(fresh_listing, "(root)", &before);
  if (old.leaves.size() == 1 && fresh.leaves.size() == 1 &&
      (before.kind() == Kind::Tensor || after.kind() == Kind::Tensor)) {
    // A tensor with no name stands for the other side's only value, whatever that is called.
    const Value name = (before.kind() == Kind::Tensor ? fresh : old).leaves.items()[0].first;
    for (NamedParts* side : {&old, &fresh})
      side->leaves = Value::dict({{name, side->leaves.items()[0].second}});
  }
  std::vector<Difference> found;
  const auto add = [&](const Value& name, const Value* left, const Value* right,
                       std::string summary = {}) {
    const auto held = [](const Value* value) {
      return value != nullptr ? std::optional(*value) : std::nullopt;
    };
    found.push_back(
        {std::string(name.as<std::string_view>()), held(left), held(right), std::move(summary)});
  };
  ProgressTracker tracker(options.progress);
  tracker.expect(old_listing.totals_of(before).bytes);
  std::uint64_t done = 0;
  for (const auto& [name, left] : old.leaves.items()) {
    const Value* right = fresh.leaves.find(name);
    if (right != nullptr && left.kind() == Kind::Tensor && right->kind() == Kind::Tensor) {
      const auto tensor = left.as<Tensor>();
      if (auto summary = compare_tensors(tensor, right->as<Tensor>(), options))
        add(name, &left, right, std::move(*summary));
      tracker.reach(done += tensor.nbytes());
    } else if (right == nullptr || !are_alike(left, *right, options)) {
      add(name, &left, right);
    }
  }
  for (const auto& [name, right] : fresh.leaves.items()) {
    if (!old.leaves.contains(name)) add(name, nullptr, &right);
  }
  for (const auto& [name, left] : old.records.items()) {
    const Value* right = fresh.records.find(name);
    if (right != nullptr && right->type_name() != left.type_name())
      add(name, &left, right, concat(left.type_name(), " -> ", right->type_name()));
  }
  tracker.finish(done);
  return found;
}

}  // namespace statekit
