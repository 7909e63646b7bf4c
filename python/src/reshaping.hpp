// reshaping.hpp: how `statekit convert` leaves out and renames the leaves of a tree.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/python/cpython/imports.hpp"
#include "statekit/value/tree/listing.hpp"
#include "statekit/value/tree/selection.hpp"

namespace statekit::python::detail {

using Rename = std::function<std::string(const std::string&)>;

/// One dict of the leaves that `keeps`, by dotted name, with the versions that torch keeps of its
/// modules. `keeps` sees the other parts too, and may throw.
template <class Keeps>
Value flat_state(core::Listing& tree, const Keeps& keeps, const Rename& rename) {
  Value leaves = Value::dict();
  Value versions = Value::dict();
  std::uint64_t versions_size = 0;
  tree.walk([&](const core::Listing::Part& part) {
    const bool is_kept = keeps(part);
    const Value own = core::versions_of(part.value);
    for (const auto& [module, about] : own.items()) {
      const std::string name = rename(core::concat(
          part.name, part.is_root || module.size() == 0 ? "" : ".", core::key_text(module)));
      versions.set(name, about);
      tree.require_listable(versions_size += name.size() + core::cost::name);
    }
    if (!part.is_leaf || !is_kept) return;
    const std::string name = rename(part.name);
    if (leaves.contains(name)) {
      throw EncodeError(core::concat("two ",
                                     part.value.kind() == Kind::Tensor ? "tensors" : "values",
                                     " have the name ", core::quote(name)));
    }
    leaves.set(name, part.value);
  });
  return core::as_state_dict(leaves, versions);
}

/// Leaves out leaves, and the containers that are left empty. All else keeps its dotted name, so a
/// list that loses an element becomes a dict by position.
class Pruner {
 public:
  /// `is_kept` has a flag for each leaf, in the order of a listing.
  explicit Pruner(std::vector<bool> is_kept) : is_kept_(std::move(is_kept)) {}

  // NOLINTNEXTLINE(misc-no-recursion): the frames check the stack.
  std::optional<Value> prune(const Value& node) {
    if (!core::has_children(node)) {
      if (is_kept_.at(next_++)) return node;
      ++dropped_;
      return std::nullopt;
    }
    const core::PathFrame frame(context_);
    const std::size_t dropped_before = dropped_;
    std::vector<Value::Item> rest;
    core::for_each_child(node, [&](const Value& key, const Value& child) {
      if (std::optional<Value> kept = prune(child)) rest.emplace_back(key, std::move(*kept));
    });
    if (dropped_ == dropped_before) return node;
    if (rest.empty()) return std::nullopt;
    if (node.kind() == Kind::Record && core::entries_or_self(node).kind() == Kind::Record) {
      return Value::record(node.type_name(), std::move(rest), node.version());
    }
    return core::as_state_dict(Value::dict(std::move(rest)), core::versions_of(node));
  }

 private:
  std::vector<bool> is_kept_;
  std::size_t next_ = 0;
  std::size_t dropped_ = 0;
  core::WalkContext context_{core::Activity::Converting, core::any_depth};
};

}  // namespace statekit::python::detail
