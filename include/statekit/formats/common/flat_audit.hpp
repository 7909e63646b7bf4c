// flat_audit.hpp: what is lost in a format that holds only leaves by name, each on its own.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "statekit/core/loss.hpp"
#include "statekit/core/walk/context.hpp"
#include "statekit/formats/common/loading.hpp"
#include "statekit/tensor/tensor.hpp"
#include "statekit/value/flatten.hpp"
#include "statekit/value/tree/names.hpp"
#include "statekit/value/walk/note.hpp"

namespace statekit::formats::detail {

/// Whether a state dict's `_metadata` says no more than torch assumes without it.
inline bool has_only_first_versions(const Value& metadata) {
  const Value first = Value::dict({{"version", 1}});
  return metadata.kind() == Kind::Dict &&
         std::all_of(metadata.items().begin(), metadata.items().end(),
                     [&](const Value::Item& module) { return module.second == first; });
}

/// For each tensor, whether its bytes overlap another's.
inline std::vector<bool> find_ties(const std::vector<std::span<const std::byte>>& extents) {
  std::vector<std::pair<std::uintptr_t, std::size_t>> starts;
  for (std::size_t at = 0; at < extents.size(); ++at) {
    if (!extents[at].empty())
      starts.emplace_back(reinterpret_cast<std::uintptr_t>(extents[at].data()), at);
  }
  std::sort(starts.begin(), starts.end());
  std::vector<bool> tied(extents.size());
  std::uintptr_t end = 0;
  std::size_t furthest = 0;
  for (const auto& [start, at] : starts) {
    if (start < end) tied[at] = tied[furthest] = true;
    if (start + extents[at].size() > end) end = start + extents[at].size(), furthest = at;
  }
  return tied;
}

/// Walks twice: ties are known only once all tensors have been met.
class FlatAudit {
 public:
  /// `Leaves` is for a format that has its own rules for containers and keys.
  enum class Scope : std::uint8_t { All, Leaves };

  static void run(const Value& state, Losses& losses, Scope scope = Scope::All) {
    FlatAudit survey(nullptr, scope);
    survey.visit(state);
    FlatAudit audit(&losses, scope);
    audit.tied_ = find_ties(survey.extents_);
    audit.visit(state);
  }

  static void lose_attributes(const Value& value, const WalkContext& context) {
    for (const auto& [name, attribute] : attributes_of(value)) {
      if (name != "_metadata" || !has_only_first_versions(attribute))
        context.lose("the attribute is left out", name_value_key(&name, 0));
    }
  }

  static void lose_type(const Value& record, const WalkContext& context) {
    context.lose(
        concat("a record keeps its fields, but not its type ", printable(record.type_name())));
  }

 private:
  FlatAudit(Losses* losses, Scope scope)
      : context_(Activity::Encoding, std::numeric_limits<std::size_t>::max(), losses),
        scope_(scope) {}

  void visit(const Value& value) {
    const Kind kind = value.kind();
    const Value* entries = kind == Kind::Record ? entries_of(value) : nullptr;
    if (recurs(value) || (entries != nullptr && recurs(*entries)))
      return context_.lose(std::string(untied));
    const Value* attributes = find_in_note(value, note_key::attributes);
    if (attributes != nullptr && recurs(*attributes)) {
      context_.lose("its attributes are left out");
    } else {
      lose_attributes(value, context_);
    }
    if (kind == Kind::Tensor)
      return visit_tensor(ValueAccess::boxed<Tensor>(ValueAccess::target(value)));
    if (kind == Kind::Enum) {
      return context_.lose(concat("a member of ", printable(value.type_name()), " becomes its ",
                                  value_of_member(value) != nullptr ? "value" : "name"));
    }
    if (scope_ == Scope::All) audit_container(value);
    if (is_branch(value)) visit_children(entries_or_self(value));
  }

  void audit_container(const Value& value) {
    const Kind kind = value.kind();
    if (kind == Kind::Record) {
      lose_type(value, context_);
    } else if (!is_branch(value)) {
      if (kind == Kind::Tuple) context_.lose("an empty tuple becomes a list");
    } else if (kind != Kind::Dict || context_.depth() == 1) {
      context_.lose(concat("a ", kind_name(kind), " is flattened to dotted names"));
    }
  }

  bool recurs(const Value& value) {
    return value.is_ref() && (value.kind() == Kind::Tensor || is_branch(value)) &&
           !met_.meet({&ValueAccess::node(ValueAccess::target(value))}).second;
  }

  void visit_children(const Value& branch) {
    const bool is_keyed = includes(keyed_kinds, branch.kind());
    PathFrame frame(context_);
    for (std::size_t index = 0; index < branch.size(); ++index) {
      frame.at(index);
      if (!is_keyed) {
        visit(branch.elements()[index]);
        continue;
      }
      const auto& [key, child] = branch.items()[index];
      frame.name_by(&name_value_key, &key);
      if (scope_ == Scope::All && key.kind() != Kind::Str) context_.lose("the key becomes a str");
      visit(child);
    }
  }

  void visit_tensor(const Tensor& tensor) {
    if (!tensor.defined() || tensor.device() != Device::CPU) return;  // The writer refuses it.
    lose_torch_attributes(context_, tensor);
    const std::size_t index = extents_.size();
    extents_.push_back(extent_of(tensor));
    if (index < tied_.size() && tied_[index]) context_.lose(std::string(untied));
    if (tensor.nbytes() > extents_.back().size()) {
      context_.lose("a view that repeats its elements is written out in full");
    } else if (torch_strides_of(tensor) != nullptr) {
      context_.lose("its strides are lost, and it loads in C order");
    }
  }

  static constexpr std::string_view untied = "what it shares with another name is copied";

  WalkContext context_;
  Scope scope_;
  IdentityMap<bool> met_;
  std::vector<std::span<const std::byte>> extents_;
  std::vector<bool> tied_;
};

}  // namespace statekit::formats::detail
