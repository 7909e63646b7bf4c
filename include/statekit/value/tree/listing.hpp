// listing.hpp: counts and lists a tree, in which one container may appear in many places.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "statekit/value/tree/names.hpp"

namespace statekit::detail {

class Listing {
 public:
  /// As `Totals`.
  struct Count {
    std::uint64_t leaves = 0;
    std::uint64_t tensors = 0;
    std::uint64_t elements = 0;
    std::uint64_t bytes = 0;
    std::uint64_t name_length = 0;  ///< Of all the leaves' dotted names together.
  };
  /// `name` is empty for the root, which `is_root` tells from an empty key.
  struct Part {
    const std::string& name;
    const Value& value;
    bool is_leaf;
    bool is_root;
  };

  /// `limits.max_bytes` bounds what the names may expand to. Only the stack bounds the depth.
  explicit Listing(Value root, const Limits& limits = {})
      : root_(std::move(root)), limits_(limits) {}

  [[nodiscard]] const Value& root() const { return root_; }

  /// `node` is a part of the root.
  Count totals_of(const Value& node) { return count(node); }

  /// Shared containers, or a long key over many leaves, can spell out endless names. `more` is the
  /// size of what is listed besides.
  void require_listable(std::uint64_t more = 0) {
    const Count all = count(root_);
    const std::uint64_t size = saturating_add(saturating_multiply(all.leaves, cost::name),
                                              saturating_add(all.name_length, more));
    const std::uint64_t most = saturating_add(
        Budget(limits_, 0).left(), saturating_multiply(distinct_size_, Budget::default_factor));
    if (size <= most) return;
    throw DecodeError(ErrorDetails{
        .reason = concat("its names expand past the limit of ", with_commas(most), " bytes"),
        .hint = "if you trust the input, raise limits.max_bytes"});
  }

  /// Calls `visit` with each `Part`, parents first.
  template <class Visit>
  void walk(const Visit& visit) {
    require_listable();
    std::string name;
    walk_below(root_, name, visit);
  }

 private:
  static void add(Count& sum, const Count& part, std::uint64_t key_length) {
    sum.name_length = saturating_add(saturating_add(sum.name_length, part.name_length),
                                     saturating_multiply(part.leaves, key_length));
    for (const auto field : {&Count::leaves, &Count::tensors, &Count::elements, &Count::bytes})
      sum.*field = saturating_add(sum.*field, part.*field);
  }

  // NOLINTBEGIN(misc-no-recursion): the frames check the stack.
  Count count(const Value& node) {
    if (node.kind() == Kind::Tensor) {
      const auto& tensor = ValueAccess::boxed<Tensor>(ValueAccess::target(node));
      return {1, 1, static_cast<std::uint64_t>(tensor.numel()), tensor.nbytes()};
    }
    if (!includes(branch_kinds, node.kind())) return {1};
    if (is_packed_tensor(node)) {
      Count packed{1, 1, 1, node.at("data").as<Tensor>().nbytes()};
      for (const Value& length : node.at("shape").elements()) {
        packed.elements = saturating_multiply(packed.elements, length.as<std::uint64_t>());
      }
      return packed;
    }
    const auto [id, is_new] = counts_.meet({&ValueAccess::node(node)});
    if (!is_new) return counts_[id];
    const PathFrame frame(context_);
    Count sum;
    Count plain;  // Of the children that hold nothing, which are many and cannot overflow it.
    for_each_child(node, [&](const Value& key, const Value& child) {
      const std::uint64_t length = 1 + (key.kind() == Kind::Str     ? key.size()
                                        : ValueAccess::on_heap(key) ? key_text(key).size()
                                                                    : 0);
      distinct_size_ += cost::name + length;
      if (ValueAccess::on_heap(child)) return add(sum, count(child), length);
      ++plain.leaves;
      plain.name_length += length;
    });
    add(sum, plain, 0);
    if (sum.leaves == 0) sum.leaves = 1;
    return counts_[id] = sum;
  }

  template <class Visit>
  void walk_below(const Value& node, std::string& name, const Visit& visit) {
    const std::vector<Value::Item> children = children_of(node);
    const bool is_root = context_.depth() == 0;
    visit(Part{name, node, children.empty(), is_root});
    const PathFrame frame(context_);
    const std::size_t length = name.size();
    for (const auto& [key, child] : children) {
      walk_below(child, name.append(is_root ? "" : ".").append(key_text(key)), visit);
      name.resize(length);
    }
  }
  // NOLINTEND(misc-no-recursion)

  Value root_;
  Limits limits_;
  WalkContext context_{Activity::Decoding, any_depth};
  IdentityMap<Count> counts_;
  std::uint64_t distinct_size_ = 0;  ///< What a listing would take if nothing were shared.
};

}  // namespace statekit::detail
