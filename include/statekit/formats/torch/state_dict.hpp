// state_dict.hpp: what torch's `state_dict()` would give for the inert record of a whole module.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/formats/common/parse_context.hpp"
#include "statekit/formats/torch/modules.hpp"

namespace statekit::formats::detail {
namespace torch {

class StateDictWalk {
 public:
  explicit StateDictWalk(const Limits& limits)
      : context_(Activity::Converting, limits.max_depth), budget_(limits, 0) {}

  Value of(const Value& module) && {
    visit(module);
    return Value::dict(std::move(items_));
  }

 private:
  // NOLINTNEXTLINE(misc-no-recursion): the frames check the stack.
  void visit(const Value& module) {
    const ModuleParts parts = parts_of(module);
    const std::size_t length = prefix_.size();
    for (const auto& [name, value] : parts.own) {
      charge(length + name.size());
      items_.emplace_back(concat(prefix_, name), value);
    }
    PathFrame frame(context_);
    std::string_view child_name;
    frame.name_by(&child_name);
    frame.at(0);
    for (const auto& [name, child] : parts.children) {
      child_name = name;
      charge(name.size());
      if (name != checkpointed_child) prefix_.append(name).append(".");
      visit(child);
      prefix_.resize(length);
    }
  }

  [[gnu::noinline]] ModuleParts parts_of(const Value& module) {
    std::optional<ModuleParts> parts;
    try {
      parts = module_parts(module);
    } catch (const ConversionError& error) {
      context_.fail(error.details());
    }
    if (!parts) {
      context_.fail(concat("expected a module, found ", printable(module.type_name())),
                    module.type_name() == cycle_type
                        ? "a link back to a module that holds this one has been cut"
                        : "its class is pickled in a way of its own, which only its code can read");
    }
    charge(parts->effort);
    return std::move(*parts);
  }

  /// A module that is shared is spelled out wherever it occurs.
  void charge(std::uint64_t size) {
    if (!budget_.try_charge(size + cost::name))
      context_.fail(budget_.refusal(size + cost::name, 1));
  }

  WalkContext context_;
  Budget budget_;
  std::string prefix_;
  std::vector<Value::Item> items_;
};

}  // namespace torch

/// A dict with the keys of torch's `state_dict()`, in its order, for a module that was pickled
/// whole or saved as TorchScript; empty if `module` is none. Nothing is copied. A part whose keys
/// only its code could tell is a `ConversionError`.
inline std::optional<Value> state_dict_of(const Value& module, const Limits& limits = {}) {
  if (!torch::is_module(module)) return std::nullopt;
  return torch::StateDictWalk(limits).of(module);
}

}  // namespace statekit::formats::detail
