// tensors_only.hpp: what `statekit convert --tensors-only` keeps. It refuses to drop weights.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "reshaping.hpp"

namespace statekit::python::detail {

using SeenNodes = std::set<const core::Node*>;

/// Whether `test` holds for a value in `pending`, or for any part of one, keys and notes too. It
/// passes over the containers that are in `seen`.
template <class Test>
bool any_part(std::vector<Value> pending, SeenNodes& seen, bool enters_records, const Test& test) {
  while (!pending.empty()) {
    const Value part = std::move(pending.back());
    pending.pop_back();
    if (core::ValueAccess::on_heap(part) && !seen.insert(&core::ValueAccess::node(part)).second)
      continue;
    if (test(part)) return true;
    if (part.kind() == Kind::Record && !enters_records) continue;
    if (const Value* note = core::ValueAccess::note(part)) pending.push_back(*note);
    if (core::includes(core::keyed_kinds, part.kind())) {
      for (const auto& [key, value] : part.items()) pending.insert(pending.end(), {key, value});
    } else if (core::includes(core::element_kinds, part.kind())) {
      pending.insert(pending.end(), part.elements().begin(), part.elements().end());
    }
  }
  return false;
}

/// Finds the weights that are no leaves of a tree. It looks at each shared part once.
class HiddenWeights {
 public:
  /// What would be dropped, or an empty text.
  std::string find_in(const Value& node, bool is_leaf) {
    if (node.kind() == Kind::Tensor || !core::ValueAccess::on_heap(node) ||
        !checked_.insert(&core::ValueAccess::node(node)).second)
      return {};
    if (core::is_packed_tensor(node)) return "a quantized tensor, which --dtype converts";
    if (node.kind() == Kind::Record && is_opaque_array(node))
      return "what may be weights in this " + core::printable(node.type_name());
    std::vector<Value> unnamed;
    if (is_leaf) unnamed.push_back(node);
    for (const auto& [key, child] : core::children_of(node)) unnamed.push_back(key);
    for (const auto& [name, attribute] : core::attributes_of(node)) {
      if (node.kind() == Kind::Dict && name == core::versions_attribute)
        unnamed.push_back(attribute);
    }
    const auto is_tensor = [](const Value& part) { return part.kind() == Kind::Tensor; };
    return any_part(std::move(unnamed), without_tensors_, true, is_tensor)
               ? "a tensor that has no name"
               : "";
  }

 private:
  static constexpr std::size_t longest_digest = 64;

  bool is_opaque_array(const Value& record) {
    const std::string_view type = record.type_name();
    if (type == "torch.quantized_tensor") {  // Its integers mean nothing without the scale.
      const Value* scale = record.find("scale");
      return scale == nullptr || scale->kind() != Kind::Tensor;
    }
    if (type == "statekit.PersistentId" || type == "array.array") return true;
    // The bytes of these are known to be no array's.
    for (const char* start :
         {"datetime.", "pathlib.", "argparse.Namespace", "types.SimpleNamespace"}) {
      if (type.starts_with(start)) return false;
    }
    bool looks_like_array = false;
    std::vector<Value> fields;
    for (const auto items : {record.items(), core::attributes_of(record)}) {
      for (const auto& [name, field] : items) {
        // The first four are where a pickle has what an object gave for itself.
        for (const char* sign :
             {"__args__", "__kwargs__", "__state__", "__states__", "dtype", "shape"})
          looks_like_array |= name == sign;
        looks_like_array |= field.kind() == Kind::Enum && field.type_name() == "DType";
        fields.push_back(field);
      }
    }
    const std::size_t most = looks_like_array ? 0 : longest_digest;
    return any_part(
        std::move(fields), without_bytes_[looks_like_array ? 1 : 0], false,
        [&](const Value& part) { return part.kind() == Kind::Bytes && part.size() > most; });
  }

  SeenNodes checked_;
  SeenNodes without_tensors_;
  std::array<SeenNodes, 2> without_bytes_;
};

/// The tensors by dotted name. The names of all other leaves are added to `others`.
inline Value only_tensors(core::Listing& tree, std::vector<std::string>& others) {
  HiddenWeights hidden;
  const auto keeps = [&](const core::Listing::Part& part) {
    if (const std::string found = hidden.find_in(part.value, part.is_leaf); !found.empty()) {
      throw EncodeError(
          ErrorDetails{.reason = "--tensors-only would drop " + found,
                       .path = core::printable(part.name),
                       .hint = "convert to .sk without that option, or --select another part"});
    }
    if (part.is_leaf && part.value.kind() != Kind::Tensor) others.push_back(part.name);
    return part.value.kind() == Kind::Tensor;
  };
  return flat_state(tree, keeps, [](const std::string& name) { return name; });
}

}  // namespace statekit::python::detail
