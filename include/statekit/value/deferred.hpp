// deferred.hpp: making a deferred Value from a C++ future, and waiting for deferred Values.
#pragma once

#include <memory>
#include <optional>
#include <thread>  // For durations: <chrono> is far larger.
#include <utility>

#include "statekit/value/function.hpp"
#include "statekit/value/walk/leaf_replacer.hpp"
#include "statekit/value/walk/waiting.hpp"

namespace statekit {

/// A deferred Value from a `std::future` or a `std::shared_future` of anything that `to_value`
/// takes. Include `<future>` yourself.
template <class Future>
Value make_deferred(Future future) {
  if (!future.valid()) throw ConversionError("expected a future with a state, found an empty one");
  if constexpr (requires { future.share(); }) {
    return make_deferred(future.share());
  } else {
    return std::make_shared<detail::FutureValue<Future>>(std::move(future));
  }
}

/// `value` with each deferred value in it, at any depth, replaced by its result. Dict keys stay as
/// they are. This blocks, and throws a producer's error.
inline Value wait(const Value& value) {
  detail::WalkContext context(detail::Activity::Converting, Limits().max_depth);
  const auto result_of = [](const Value& deferred) {
    return std::optional(detail::deferred_of(deferred)->wait());
  };
  return detail::LeafReplacer(context, Kind::Deferred, result_of).replace(value).value_or(value);
}

}  // namespace statekit
