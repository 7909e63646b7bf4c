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
#include "statekit/core/trail.hpp"
#include "statekit/formats/document.hpp"
#include "statekit/tensor/tensor.hpp"
#include "statekit/value/flatten.hpp"
#include "statekit/value/note.hpp"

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
  static void run(const Value& state, Losses& losses) {
    FlatAudit survey(nullptr);
    survey.visit(state);
    FlatAudit audit(&losses);
    audit.tied_ = find_ties(survey.extents_);
    audit.visit(state);
  }

 private:
  explicit FlatAudit(Losses* losses)
      : trail_(Activity::Encoding, std::numeric_limits<std::size_t>::max(), losses) {}

  void visit(const Value& value) {
    const Kind kind = value.kind();
    const Value* entries = kind == Kind::Record ? entries_of(value) : nullptr;
    if (recurs(value) || (entries != nullptr && recurs(*entries)))
      return trail_.lose(std::string(untied));
    for (const auto& [name, attribute] : attributes_of(value)) {
      if (name != "_metadata" || !has_only_first_versions(attribute))
        trail_.lose("the attribute is left out", name_value_key(&name, 0));
    }
    if (kind == Kind::Tensor)
      return visit_tensor(ValueAccess::boxed<Tensor>(ValueAccess::target(value)));
    if (kind == Kind::Enum) {
      return trail_.lose(concat("a member of ", printable(value.type_name()), " becomes its ",
                                value_of_member(value) != nullptr ? "value" : "name"));
    }
    if (kind == Kind::Record) {
      trail_.lose(
          concat("a record keeps its fields, but not its type ", printable(value.type_name())));
    } else if (!is_branch(value)) {
      if (kind == Kind::Tuple) trail_.lose("an empty tuple becomes a list");
    } else if (kind != Kind::Dict || trail_.depth() == 1) {
      trail_.lose(concat("a ", kind_name(kind), " is flattened to dotted names"));
    }
    if (is_branch(value)) visit_children(entries_or_self(value));
  }

  bool recurs(const Value& value) {
    return value.is_ref() && (value.kind() == Kind::Tensor || is_branch(value)) &&
           !met_.meet({&ValueAccess::node(ValueAccess::target(value))}).second;
  }

  void visit_children(const Value& branch) {
    const bool is_keyed = includes(keyed_kinds, branch.kind());
    Step step(trail_);
    for (std::size_t index = 0; index < branch.size(); ++index) {
      step.at(index);
      if (!is_keyed) {
        visit(branch.elements()[index]);
        continue;
      }
      const auto& [key, child] = branch.items()[index];
      step.name_by(&name_value_key, &key);
      if (key.kind() != Kind::Str) trail_.lose("the key becomes a str");
      visit(child);
    }
  }

  void visit_tensor(const Tensor& tensor) {
    if (!tensor.defined() || tensor.device() != Device::CPU) return;  // The writer refuses it.
    const std::size_t index = extents_.size();
    extents_.push_back(extent_of(tensor));
    if (index < tied_.size() && tied_[index]) trail_.lose(std::string(untied));
    if (tensor.nbytes() > extents_.back().size()) {
      trail_.lose("a view that repeats its elements is written out in full");
    } else if (torch_strides_of(tensor) != nullptr) {
      trail_.lose("its strides are lost, and it loads in C order");
    }
  }

  static constexpr std::string_view untied = "what it shares with another name is copied";

  Trail trail_;
  IdentityMap<bool> met_;
  std::vector<std::span<const std::byte>> extents_;
  std::vector<bool> tied_;
};

/// The `AuditFormat` of safetensors, its shards, `.npz` and `.npy`.
inline void audit_flat(const Value& state, Losses& losses) { FlatAudit::run(state, losses); }

}  // namespace statekit::formats::detail
