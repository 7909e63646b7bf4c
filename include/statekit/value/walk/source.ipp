// source.ipp: the compiled part of source.hpp.
#pragma once

#include "statekit/value/walk/source.hpp"

namespace statekit::detail {

[[gnu::noinline]] STATEKIT_FUNC bool holds_tensor(const Value& root) {
  IdentityMap<bool> seen;
  std::vector<const Value*> pending{&root};
  while (!pending.empty()) {
    const Value& value = ValueAccess::target(*pending.back());
    const Value* note = ValueAccess::note(*pending.back());
    pending.pop_back();
    if (note != nullptr) pending.push_back(note);
    const Kind kind = value.kind();
    if (kind == Kind::Tensor && ValueAccess::boxed<Tensor>(value).defined()) return true;
    if (!includes(keyed_kinds | element_kinds, kind)) continue;
    if (!seen.meet({&ValueAccess::node(value)}).second) continue;
    if (includes(keyed_kinds, kind)) {
      for (const auto& [key, child] : ValueAccess::node<DictNode>(value).table.items()) {
        pending.insert(pending.end(), {&key, &child});
      }
    } else {
      for (const Value& child : ValueAccess::node<ListNode>(value).elements)
        pending.push_back(&child);
    }
  }
  return false;
}

[[gnu::noinline]] STATEKIT_FUNC void ValueSource::through_marker(Action action) {
  const auto& ref = Access::node<RefNode>(*at_);
  if (at_note()) return at_ = &ref.target, action();
  const bool was_charging = context_.set_charging(true);
  const bool repeated = !entered_.meet({&ref}).second;
  context_.set_charging(was_charging || repeated);
  context_.charge(1, sizeof(RefNode));
  at_ = &ref.target;
  std::optional<PathFrame> frame;
  if (at_->is_ref()) frame.emplace(context_);
  action();
  context_.set_charging(was_charging);
}

}  // namespace statekit::detail
