// named_parts.hpp: the leaves of a tree, each under a dotted name of its own.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "statekit/value/tree/listing.hpp"

namespace statekit::detail {

class NamedParts {
 public:
  /// A root that is a leaf has `root_name`. With `other`, what that has at the same place is left
  /// out, which spares naming the bulk of two trees that are compared: a leaf of the same bits that
  /// is no tensor, and a record of the same type.
  NamedParts(Listing& listing, std::string_view root_name, const Value* other = nullptr)
      : root_name_(root_name) {
    listing.require_listable();
    visit(listing.root(), other);
  }

  // NOLINTBEGIN(*-non-private-member-variables-in-classes)
  Value leaves = Value::dict();
  Value records = Value::dict();  ///< Those that are no leaves.
                                  // NOLINTEND(*-non-private-member-variables-in-classes)

 private:
  static bool are_same_leaf(const Value& left, const Value& right) {
    const bool is_text = left.kind() == Kind::Str || left.kind() == Kind::Bytes;
    return is_text ? left == right
                   : !ValueAccess::on_heap(left) && ValueAccess::same_bits(left, right);
  }

  /// The child of `other` that stands where the child `index` of `node` does, and the reverse.
  static const Value* counterpart(const Value& node, std::size_t index, const Value& other) {
    constexpr KindSet sequences = kind_set(Kind::List, Kind::Tuple);
    if (includes(sequences, node.kind()) && includes(sequences, other.kind())) {
      return index < other.size() ? &other.elements()[index] : nullptr;
    }
    if (node.kind() != other.kind() || !includes(keyed_kinds, node.kind()) ||
        index >= node.size()) {
      return nullptr;
    }
    const Value& key = node.items()[index].first;
    const bool is_in_step = index < other.size() && are_same_leaf(key, other.items()[index].first);
    return is_in_step ? &other.items()[index].second : other.find(key);
  }

  // NOLINTNEXTLINE(misc-no-recursion): the frames check the stack.
  void visit(const Value& node, const Value* other) {
    const bool is_root = context_.depth() == 0;
    const Value ours = entries_or_self(node);
    const Value theirs =
        other != nullptr && !is_packed_tensor(*other) ? entries_or_self(*other) : Value();
    if (!has_children(node)) return add_leaf(std::string(is_root ? root_name_ : name_), node);
    if (node.kind() == Kind::Record && (other == nullptr || other->kind() != Kind::Record ||
                                        other->type_name() != node.type_name())) {
      records.set(is_root ? root_name_ : name_, node);
    }
    const PathFrame frame(context_);
    const std::size_t length = name_.size();
    std::size_t index = 0;
    for_each_child(node, [&](const Value& key, const Value& child) {
      const Value* match = counterpart(ours, index++, theirs);
      if (match != nullptr && are_same_leaf(child, *match)) return;
      name_.append(is_root ? "" : ".").append(key_text(key));
      visit(child, match);
      name_.resize(length);
    });
  }

  void add_leaf(std::string name, const Value& leaf) {
    while (leaves.contains(name)) {  // The keys 1 and "1" have one name.
      const Value* count = repeats_.find(name);
      const int number = count != nullptr ? count->as<int>() + 1 : 2;
      repeats_.set(name, number);
      name += concat(" #", number);
    }
    leaves.set(name, leaf);
  }

  std::string_view root_name_;
  WalkContext context_{Activity::Decoding, any_depth};
  std::string name_;
  Value repeats_ = Value::dict();
};

}  // namespace statekit::detail
