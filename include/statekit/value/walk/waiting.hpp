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
  std::optional<Value> replace(const Value& value);

 private:
  struct Seen {
    Value original;
    std::optional<Value> result;
  };

  std::optional<Value> rebuild(const Value& value);

  std::optional<Value> rebuild_elements(const Value& value, PathFrame& frame);

  std::optional<Value> rebuild_items(const Value& value, PathFrame& frame);

  WalkContext context_{Activity::Converting, Limits().max_depth};
  SharedWalk<Seen> seen_;
};

}  // namespace statekit::detail

#ifndef STATEKIT_COMPILED
#include "statekit/value/walk/waiting.ipp"
#endif
