// waiting.hpp: deferred values from futures.
#pragma once

#include <memory>
#include <thread>
#include <utility>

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

}  // namespace statekit::detail
