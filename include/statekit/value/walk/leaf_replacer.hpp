// leaf_replacer.hpp: a Value with all its leaves of one kind replaced.

// That header includes this one after its class, so it must come before the guard.
#include "statekit/value/value.hpp"

#ifndef STATEKIT_DETAIL_VALUE_WALK_LEAF_REPLACER_HPP
#define STATEKIT_DETAIL_VALUE_WALK_LEAF_REPLACER_HPP

#include <cstddef>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "statekit/reflect/walk/identity.hpp"
#include "statekit/value/walk/emit.hpp"

namespace statekit::detail {

/// The deleter of a rebuilt ref's identity. What rides on the original's can still be found.
struct DerivedIdentity {
  void operator()(const char* token) const { delete token; }

  std::shared_ptr<const void> original;
};

/// Rebuilds the containers that hold such leaves, each once however often it is shared. Dict keys
/// stay as they are. `Replace` gives a leaf's replacement, which is searched in turn if it has
/// parts, or nothing to keep the leaf.
template <class Replace>
class LeafReplacer {
 public:
  /// `is_leaf_too` picks values of other kinds that `replace_leaf` is given whole.
  LeafReplacer(WalkContext& context, Kind kind, Replace replace_leaf,
               bool (*is_leaf_too)(const Value&) = nullptr)
      : context_(context),
        kind_(kind),
        replace_leaf_(std::move(replace_leaf)),
        is_leaf_too_(is_leaf_too) {}

  /// Empty if nothing in `value` is replaced.
  std::optional<Value> replace(const Value& value) {
    if (!includes(keyed_kinds | element_kinds | kind_set(kind_), value.kind())) return {};
    const auto [id, is_new] = seen_.enter(context_, {&ValueAccess::node(value)});
    if (is_new) {
      seen_[id].original = value;  // Keeps its address from being reused.
      std::optional<Value> result = rebuild(value);
      seen_[id].result = std::move(result);
      seen_.leave(context_, id);
    }
    return seen_[id].result;
  }

 private:
  struct Seen {
    Value original;
    std::optional<Value> result;
  };

  std::optional<Value> rebuild(const Value& value) {
    if (ValueAccess::is_wrapped(value)) {
      const auto& ref = ValueAccess::node<RefNode>(value);
      std::optional<PathFrame> frame;
      if (ref.target.is_ref()) frame.emplace(context_);
      std::optional<Value> target = replace(ref.target);
      if (!value.is_ref()) {
        const std::optional<Value> note = kind_ == Kind::Tensor ? replace(ref.note) : std::nullopt;
        if (!target && !note) return {};
        return ValueAccess::noted(target.value_or(ref.target), note.value_or(ref.note));
      }
      if (!target) return {};
      return ValueAccess::ref(std::move(*target),
                              std::shared_ptr<const char>(new char(), DerivedIdentity{ref.token}));
    }
    if (value.kind() == Kind::Tensor || (is_leaf_too_ != nullptr && is_leaf_too_(value)))
      return replace_leaf_(value);
    PathFrame frame(context_);
    if (value.kind() == kind_) {
      const std::optional<Value> result = replace_leaf_(value);
      return result ? replace(*result).value_or(*result) : result;
    }
    return includes(keyed_kinds, value.kind()) ? rebuild_items(value, frame)
                                               : rebuild_elements(value, frame);
  }

  std::optional<Value> rebuild_elements(const Value& value, PathFrame& frame) {
    std::vector<Value> elements;
    for (std::size_t index = 0; index < value.size(); ++index) {
      frame.at(index);
      std::optional<Value> element = replace(value.elements()[index]);
      if (!element) continue;
      if (elements.empty()) elements.assign(value.elements().begin(), value.elements().end());
      elements[index] = std::move(*element);
    }
    if (elements.empty()) return {};
    if (value.kind() == Kind::Set) return Value::set_of(std::move(elements));
    return ValueAccess::adopt(value.kind(), new ListNode(std::move(elements)));
  }

  std::optional<Value> rebuild_items(const Value& value, PathFrame& frame) {
    std::optional<Value> result;
    for (std::size_t index = 0; index < value.size(); ++index) {
      const auto& [key, child] = value.items()[index];
      frame.name_by(&name_value_key, &key);
      frame.at(index);
      std::optional<Value> replaced = replace(child);
      if (!replaced) continue;
      if (!result) result = value;
      result->set(key, std::move(*replaced));
    }
    return result;
  }

  WalkContext& context_;
  Kind kind_;
  Replace replace_leaf_;
  bool (*is_leaf_too_)(const Value&);
  SharedWalk<Seen> seen_;
};

}  // namespace statekit::detail

#endif
