// waiting.hpp: deferred values from futures, and the walk that waits for them.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "statekit/reflect/walk/identity.hpp"
#include "statekit/value/function.hpp"
#include "statekit/value/value.hpp"

namespace statekit::detail {

/// Holds a `std::shared_future`, of which each thread needs a copy of its own.
template <class SharedFuture>
class FutureValue final : public Deferred {
 public:
  explicit FutureValue(SharedFuture future) : future_(std::move(future)) {}

  [[nodiscard]] bool ready() const override {
    const auto status = SharedFuture(future_).wait_for(std::chrono::seconds(0));
    return status == decltype(status)::ready;
  }

  [[nodiscard]] Value wait() const override {
    const SharedFuture future = future_;
    return value_of_result([&]() -> decltype(auto) { return future.get(); });
  }

 private:
  SharedFuture future_;
};

inline const std::shared_ptr<const Deferred>& deferred_of(const Value& value) {
  return ValueAccess::boxed<std::shared_ptr<const Deferred>>(
      require_kind(value, kind_set(Kind::Deferred), "a deferred value"));
}

/// The deleter of a rebuilt ref's identity. What rides on the original's can still be found.
struct DerivedIdentity {
  void operator()(const char* token) const { delete token; }

  std::shared_ptr<const void> original;
};

/// Rebuilds the containers that hold deferred values, each once however often it is shared.
class Waiter {
 public:
  /// `value` with its results in place, or empty if it holds nothing deferred.
  std::optional<Value> replace(const Value& value) {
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

  WalkContext context_{Activity::Converting, Limits().max_depth};
  SharedWalk<Seen> seen_;
};

}  // namespace statekit::detail
