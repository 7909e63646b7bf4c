// waiting.ipp: the compiled part of waiting.hpp.
#pragma once

#include "statekit/value/walk/waiting.hpp"

namespace statekit::detail {

STATEKIT_FUNC std::optional<Value> Waiter::replace(const Value& value) {
  if (!includes(keyed_kinds | element_kinds | kind_set(Kind::Deferred), value.kind())) return {};
  const auto [id, is_new] = seen_.enter(context_, {&ValueAccess::node(value)});
  if (is_new) {
    seen_[id].original = value;  // Keeps its address from being reused.
    std::optional<Value> result = rebuild(value);
    seen_[id].result = std::move(result);
    seen_.leave(context_, id);
  }
  return seen_[id].result;
}

STATEKIT_FUNC std::optional<Value> Waiter::rebuild(const Value& value) {
  if (ValueAccess::is_wrapped(value)) {
    const auto& ref = ValueAccess::node<RefNode>(value);
    std::optional<PathFrame> frame;
    if (ref.target.is_ref()) frame.emplace(context_);
    std::optional<Value> target = replace(ref.target);
    if (!target) return {};
    if (!value.is_ref()) return ValueAccess::noted(std::move(*target), ref.note);
    return ValueAccess::ref(std::move(*target),
                            std::shared_ptr<const char>(new char(), DerivedIdentity{ref.token}));
  }
  PathFrame frame(context_);
  if (value.kind() == Kind::Deferred) {
    const Value result = deferred_of(value)->wait();
    return replace(result).value_or(result);
  }
  return includes(keyed_kinds, value.kind()) ? rebuild_items(value, frame)
                                             : rebuild_elements(value, frame);
}

STATEKIT_FUNC std::optional<Value> Waiter::rebuild_elements(const Value& value, PathFrame& frame) {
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

STATEKIT_FUNC std::optional<Value> Waiter::rebuild_items(const Value& value, PathFrame& frame) {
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

}  // namespace statekit::detail
