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
#include "statekit/value/tree/listing.hpp"
#include "statekit/value/tree/selection.hpp"

namespace statekit {

namespace detail {

/// The leaves of a tree, and its records that are none, by their dotted names.
struct NamedParts {
  static constexpr std::string_view root_name = "(root)";

  NamedParts(const Value& tree, const Limits& limits) {
    Value repeats = Value::dict();
    Listing(tree, limits).walk([&](const Listing::Part& part) {
      const std::string_view own = part.is_root ? root_name : part.name;
      if (!part.is_leaf)
        return part.value.kind() == Kind::Record ? records.set(own, part.value) : void();
      std::string name(own);
      while (leaves.contains(name)) {  // The keys 1 and "1" have one name.
        const Value* count = repeats.find(name);
        const int number = count != nullptr ? count->as<int>() + 1 : 2;
        repeats.set(name, number);
        name += concat(" #", number);
      }
      leaves.set(name, part.value);
    });
  }

  [[nodiscard]] bool is_lone_tensor() const {
    const Value* root = leaves.find(root_name);
    return root != nullptr && root->kind() == Kind::Tensor;
  }

  Value leaves = Value::dict();
  Value records = Value::dict();
};

}  // namespace detail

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
  NamedParts old(before, options.limits);
  NamedParts fresh(after, options.limits);
  if (old.leaves.size() == 1 && fresh.leaves.size() == 1 &&
      (old.is_lone_tensor() || fresh.is_lone_tensor())) {
    // A tensor with no name stands for the other side's only value, whatever that is called.
    const Value name = (old.is_lone_tensor() ? fresh : old).leaves.items()[0].first;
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
  tracker.expect(totals(before).bytes);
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
